/*
 * The variables by which launchers tell a process its place in a job. No others are recorded.
 * Both the agent and the recorder read them; model/rank.c knows what they mean.
 */
#ifndef CULENS_FORMAT_LAUNCH_H
#define CULENS_FORMAT_LAUNCH_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define LAUNCH_VARIABLES                                                                           \
	"RANK\0WORLD_SIZE\0MASTER_PORT\0TORCHELASTIC_RUN_ID\0TORCHELASTIC_RESTART_COUNT\0"         \
	"OMPI_COMM_WORLD_RANK\0OMPI_COMM_WORLD_SIZE\0"                                             \
	"MV2_COMM_WORLD_RANK\0MV2_COMM_WORLD_SIZE\0MPIRUN_ID\0"                                    \
	"PMI_RANK\0PMI_SIZE\0PMI_JOBID\0I_MPI_HYDRA_UUID\0PMIX_RANK\0PMIX_NAMESPACE\0"             \
	"PALS_RANKID\0PALS_APID\0FLUX_TASK_RANK\0FLUX_JOB_SIZE\0FLUX_JOB_ID\0"                     \
	"SLURM_PROCID\0SLURM_STEP_NUM_TASKS\0SLURM_NTASKS\0SLURM_JOB_ID\0SLURM_STEP_ID\0"          \
	"SLURM_RESTART_COUNT\0SLURM_PTY_PORT\0PBS_JOBID\0LSB_JOBID\0"

#define LAUNCH_MAX_VALUE 96

/* NAME=value for each that is set, each ended by a NUL. */
struct launch_variables {
	uint32_t size;
	char bytes[2044];
};

/* From this process's environment. Longer values are cut. */
static inline void launch_variables_read(struct launch_variables *out)
{
	char *at = out->bytes;

	for (const char *name = LAUNCH_VARIABLES; *name; name += strlen(name) + 1) {
		const char *value = getenv(name);
		size_t length = value ? strnlen(value, LAUNCH_MAX_VALUE) : 0;

		if (!length ||
		    strlen(name) + length + 2 > (size_t)(out->bytes + sizeof(out->bytes) - at))
			continue;
		at = stpcpy(at, name);
		*at++ = '=';
		at = mempcpy(at, value, length);
		*at++ = '\0';
	}
	out->size = at - out->bytes;
}

#endif
