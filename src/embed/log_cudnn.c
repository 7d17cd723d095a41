/*
 * Feeds a queue from cuDNN's callback. cuDNN may still call a callback that has been replaced, so
 * ours never trusts its data pointer: it reaches the queue through a gate that is never freed, and
 * this library is never unloaded.
 */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/macros.h"
#include "embed/library.h"
#include "embed/log.h"
#include "embed/process.h"

/* The gate holds this bit, and counts the callbacks that are inside. */
#define GATE_OPEN (1U << 31)

typedef void cudnn_callback(int severity, void *data, const void *details, const char *lines);

struct setting {
	unsigned mask;
	void *data;
	cudnn_callback *callback;
};

/* Under this_process->lock. A child needs `before` too, since cuDNN there still has our callback.
 */
static struct hook {
	struct library cudnn;
	int (*set)(unsigned mask, void *data, cudnn_callback *callback);
	int (*get)(unsigned *mask, void **data, cudnn_callback **callback);
} hook;
static struct setting before;

static void on_message(int severity, void *data, const void *details, const char *lines)
{
	(void)data;
	(void)details;
	/* Looking first lets the count fall to zero however busy cuDNN stays. */
	if (!lines || !(atomic_load(&this_process->gate) & GATE_OPEN))
		return;
	/* cuDNN's severities are ours, with 0 for fatal. */
	severity = LEAST(MOST(severity, CULENS_LOG_ERROR), CULENS_LOG_DEBUG);
	if (atomic_fetch_add(&this_process->gate, 1) & GATE_OPEN)
		log_push_lines(this_process->attached, severity, lines);
	atomic_fetch_sub(&this_process->gate, 1);
}

/* Sleeps and does not spin, since the thread inside may have a lower priority. */
static void close_gate(void)
{
	atomic_fetch_and(&this_process->gate, ~GATE_OPEN);
	while (atomic_load(&this_process->gate))
		nanosleep(&(struct timespec){.tv_nsec = 50 * MICROSECOND}, NULL);
	this_process->attached = NULL;
}

/* cuDNN's mask for a level, or 0. A level is a name so that no stray number can mean debug. */
static unsigned mask_for(const char *level)
{
	static const char *const names[] = {"error", "warning", "debug"};
	unsigned mask = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		mask |= 1U << (CULENS_LOG_ERROR + i);
		if (!strcmp(level ? level : "warning", names[i]))
			return mask;
	}
	return 0;
}

static int hook_open(struct hook *opened, void *cudnn)
{
	int rc = library_open_cudnn(&opened->cudnn, cudnn);

	if (rc < 0)
		return rc;
	opened->set = library_function(&opened->cudnn, "cudnnSetCallback");
	opened->get = library_function(&opened->cudnn, "cudnnGetCallback");
	return opened->cudnn.incomplete ? -ENOSYS : 0;
}

/* On success `opened` has become the hook, or is spare. */
static int attach(struct culens_log *queue, struct hook *opened, unsigned mask)
{
	bool again = this_process->attached;
	struct setting now = {0};

	if (again && (this_process->attached != queue || hook.cudnn.handle != opened->cudnn.handle))
		return -EBUSY;
	if (opened->get(&now.mask, &now.data, &now.callback))
		return -EIO;
	if (!again) {
		this_process->attached = queue;
		atomic_fetch_or(&this_process->gate, GATE_OPEN);
	}
	/* The data pointer stays, so a racing call cannot pair the old callback with another. */
	if (opened->set(mask, now.data, on_message)) {
		if (!again)
			close_gate();
		return -EIO;
	}
	if (now.callback != on_message)
		before = now;
	if (!again) {
		hook = *opened;
		opened->cudnn.owned = false;
	}
	return 0;
}

int culens_log_attach_cudnn(struct culens_log *queue, void *cudnn, const char *level)
{
	unsigned mask = mask_for(level);
	struct hook opened = {0};
	int rc = mask ? log_check(queue) : -EINVAL;

	if (rc == 0)
		rc = hook_open(&opened, cudnn);
	if (rc == 0) {
		pthread_mutex_lock(&this_process->lock);
		rc = attach(queue, &opened, mask);
		pthread_mutex_unlock(&this_process->lock);
	}
	library_close(&opened.cudnn);
	return rc;
}

static int restore_setting(void)
{
	struct setting now = {0}, old = before;

	before = (struct setting){0};
	if (hook.get(&now.mask, &now.data, &now.callback))
		return -EIO;
	if (now.callback != on_message)
		return 0;
	/*
	 * Ours stays, behind its closed gate. Given no callback, cuDNN 9 prints errors whatever the
	 * mask, or empties the file that the environment names by opening it again.
	 */
	if (!old.callback)
		old = (struct setting){0, old.data, on_message};
	return hook.set(old.mask, old.data, old.callback) ? -EIO : 0;
}

int culens_log_detach_cudnn(struct culens_log *queue)
{
	struct library cudnn = {0};
	int rc = log_check(queue);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&this_process->lock);
	if (this_process->attached == queue) {
		close_gate();
		rc = restore_setting();
		cudnn = hook.cudnn;
	}
	pthread_mutex_unlock(&this_process->lock);
	library_close(&cudnn);
	return rc;
}
