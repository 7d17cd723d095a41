#ifndef CULENS_AGENT_STUBS_H
#define CULENS_AGENT_STUBS_H

#include "agent/bindings.h"

/*
 * What is exported for the calls that a framework makes most is not a stub but an entry of their
 * own: the shortcut for their usual path, compiled for one binding. That saves up to three jumps
 * through code that has gone cold, and the processor can predict each function's branches, and
 * where its call goes. Each list is of X(name, path, shortcut), and has one file of shortcuts.
 */
#define OWN_DRIVER_ENTRIES(X)                                                                      \
	X(cuCtxGetDevice_v2, PATH_COUNTED, count_narrow)                                           \
	X(cuDevicePrimaryCtxGetState, PATH_COUNTED, count_narrow)                                  \
	X(cuKernelGetAttribute, PATH_COUNTED, count_narrow)                                        \
	X(cuKernelGetFunction, PATH_COUNTED, count_narrow)                                         \
	X(cuCtxGetDevice, PATH_COUNTED, count_narrow)

#define OWN_LAUNCH_ENTRIES(X)                                                                      \
	X(cuLaunchKernel, PATH_LAUNCH, launch) X(cuLaunchKernel_ptsz, PATH_LAUNCH, launch)

#define OWN_CUDNN_VERSION "libcudnn.so.9"
#define OWN_CUDNN_ENTRIES(X)                                                                       \
	X(cudnnSetStream, PATH_COUNTED, count_narrow)                                              \
	X(cudnnCreateTensorDescriptor, PATH_CREATE, create)                                        \
	X(cudnnSetTensorNdDescriptor, PATH_SETTER, set)                                            \
	X(cudnnDestroyTensorDescriptor, PATH_DESTROY, destroy)                                     \
	X(cudnnBackendCreateDescriptor, PATH_CREATE, create)                                       \
	X(cudnnBackendSetAttribute, PATH_SETTER, set)                                              \
	X(cudnnBackendFinalize, PATH_FINALIZE, finalize)                                           \
	X(cudnnBackendExecute, PATH_SITED, record_sited)                                           \
	X(cudnnBackendDestroyDescriptor, PATH_DESTROY, destroy)

#define DECLARE_OWN_ENTRY(name, path, shortcut) cpu_narrow_function enter_##name;
OWN_DRIVER_ENTRIES(DECLARE_OWN_ENTRY)
OWN_CUDNN_ENTRIES(DECLARE_OWN_ENTRY)

typedef int launch_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
			    uint64_t, uint64_t, uint64_t, uint64_t);
#define DECLARE_OWN_LAUNCH(name, path, shortcut) launch_function enter_##name;
OWN_LAUNCH_ENTRIES(DECLARE_OWN_LAUNCH)

/* Other names for rows of `bindings`: only the assembler can pick a row out by its version. */
#define DECLARE_OWN_BINDING(name, path, shortcut)                                                  \
	extern struct binding own_binding_##name __attribute__((visibility("hidden")));
OWN_CUDNN_ENTRIES(DECLARE_OWN_BINDING)

/* What the program calls to reach a binding. */
void *stub_of(const struct binding *binding);
bool is_stub(const void *address);

#endif
