/* The checks of `culens doctor`, in the order in which they run. Each adds to the diagnosis. */
#ifndef CULENS_CLI_DOCTOR_DOCTOR_H
#define CULENS_CLI_DOCTOR_DOCTOR_H

#include "cli/doctor/diagnosis.h"

struct doctor {
	struct diagnosis diagnosis;
	uint64_t timeout_ns; /* For each child. */
	/* The rest is what earlier checks tell later ones. */
	char *self, *probe, *echo; /* Owned; all NULL if the installation is not whole. */
	int driver_version;	   /* As the driver gives it; 0 unless it has started. */
	bool can_record;
};

void check_installation(struct doctor *doctor);
void check_system(struct doctor *doctor);
void check_shared_memory(struct doctor *doctor);
void check_driver(struct doctor *doctor);
void check_preload(struct doctor *doctor);
void check_cupti(struct doctor *doctor);
void check_python(struct doctor *doctor);
void check_julia(struct doctor *doctor);
void check_environment(struct doctor *doctor);

#endif
