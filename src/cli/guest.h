/* The recorder that a process starts for itself under `culens env`. */
#ifndef CULENS_CLI_GUEST_H
#define CULENS_CLI_GUEST_H

/* It reads these from the environment of that process. */
#define GUEST_LOG_VARIABLE "CULENS_ENV_LOG_FILE"
#define GUEST_HOOK_VARIABLE "CULENS_ENV_ON_FAILURE"
#define GUEST_MAX_SIZE_VARIABLE "CULENS_ENV_MAX_SIZE"
#define GUEST_TMPDIR_VARIABLE "CULENS_ENV_TMPDIR"
#define GUEST_MIN_FREE_VARIABLE "CULENS_ENV_MIN_FREE"

/* The words are the pid and the folder for the recording. Returns the exit status. */
int guest_serve(char **words);

#endif
