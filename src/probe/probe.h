/*
 * cl-probe does for `culens doctor` whatever loads the driver, which may crash or hang.
 *
 *   cl-probe driver     starts the driver, and says what it is and which CUPTI is then loaded
 *   cl-probe echo LIB   calls probe_echo in that library
 *   cl-probe cupti      searches for a CUPTI, without loading a driver
 *
 * It writes each fact as soon as it has it, on a line of its own: FACT_MARK, a key, = and the
 * value.
 */
#ifndef CULENS_PROBE_PROBE_H
#define CULENS_PROBE_PROBE_H

#define PROBE_PART "cl-probe"
#define PROBE_ECHO_PART "libcl-echo.so"
#define PROBE_CALL "cuInit"
#define FACT_MARK "culens-fact "

/* In PROBE_ECHO_PART. Makes one PROBE_CALL, which reaches no driver. */
int probe_echo(void);

#endif
