#ifndef CULENS_STANDIN_EXPORTS_H
#define CULENS_STANDIN_EXPORTS_H

/* Each function of the API tables, by row. */
extern int (*const exports[])(void);

#endif
