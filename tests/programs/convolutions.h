/* What the files of the program `convolutions` share. It runs on the stand-ins and on a GPU. */
#ifndef CULENS_TESTS_CONVOLUTIONS_H
#define CULENS_TESTS_CONVOLUTIONS_H

#include "standin/cudnn/elements.h"
#include "tests/programs/program.h"

#define WORKSPACE_SIZE (32 * MIB)

#define CHECK(call) check_status(call, #call, __FILE__, __LINE__)

static inline void check_status(cudnnStatus_t status, const char *call, const char *file, int line)
{
	char reason[512] = "";

	if (status == CUDNN_STATUS_SUCCESS)
		return;
	cudnnGetLastErrorString(reason, sizeof(reason));
	fprintf(stderr, "%s:%d: %s: %s (%s)\n", file, line, call, cudnnGetErrorString(status),
		reason);
	exit(99);
}

/* Both wait until they are done, whatever the stream. */
void fill(CUdeviceptr buffer, cudnnDataType_t type, size_t count, double value);
double element_at(CUdeviceptr buffer, cudnnDataType_t type, size_t index);

/* Allocates and fills. */
CUdeviceptr filled(cudnnDataType_t type, size_t count, double value);

/* The scenarios in convolutions_plans.c. */
void plans(void);
void plans_beta_zero(void);
void plans_rewritten(void);
void plans_in_rounds(void);
void plans_on_scratch(void);
void one_plan_repeated(void);
void plans_accumulate(void);

/* In convolutions_leaks.c. */
void leak_handles(long steps);
void leak_descriptors(long steps);
void tidy(long steps);

/* In convolutions_logging.c. They need no GPU, even with the real cuDNN. */
void log_queue(long steps);
void log_queue_while_loading(long rounds);
void log_count(long mask);
void log_none(void);
void bad_calls(long count);

#endif
