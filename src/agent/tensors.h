#ifndef CULENS_AGENT_TENSORS_H
#define CULENS_AGENT_TENSORS_H

/* After any library has been unloaded, since it may have been PyTorch's. */
void tensors_forget_library(void);

#endif
