#include "agent/image.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "agent/forks.h"
#include "agent/own_recorder.h"
#include "agent/shared_file.h"

struct image image;
struct channel_control *image_control;
struct channel_settings image_settings;
_Thread_local bool image_is_busy __attribute__((tls_model("initial-exec")));
static bool fork_wipes;
/* These outlive a fork. */
static bool has_own_recorder;
static uint32_t inherited_epoch;

/* What a thread puts aside while it holds the lock: it can be neither cancelled nor re-entered. */
struct aside {
	int error, cancel_state;
	sigset_t signals;
};

static void interruptions_off(struct aside *aside)
{
	sigset_t all;

	aside->error = errno;
	sigfillset(&all);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &aside->cancel_state);
	pthread_sigmask(SIG_SETMASK, &all, &aside->signals);
	image_is_busy = true;
}

static void interruptions_on(const struct aside *aside)
{
	image_is_busy = false;
	pthread_sigmask(SIG_SETMASK, &aside->signals, NULL);
	pthread_setcancelstate(aside->cancel_state, NULL);
	errno = aside->error;
}

static void lock(struct aside *aside)
{
	interruptions_off(aside);
	pthread_mutex_lock(&image.lock);
}

static void unlock(const struct aside *aside)
{
	pthread_mutex_unlock(&image.lock);
	interruptions_on(aside);
}

/* Does by hand what a kernel without MADV_WIPEONFORK has not done. */
static void wipe_in_child(void)
{
	if (fork_wipes && !image.epoch)
		return;
	if (image.shared && !fork_wipes)
		munmap(image.shared, sizeof(*image.shared));
	memset(&image, 0, sizeof(image));
}

static void note_exit(int status, uint32_t how)
{
	/* A handler of exit's may go on to call _exit. */
	if (image.epoch && image.pid == getpid())
		image.shared->exited =
			(image.shared->exited ? CHANNEL_EXITED : how) | (status & 0xff);
}

static void note_exit_handler(int status, void *unused)
{
	(void)unused;
	note_exit(status, CHANNEL_EXITED);
}

/* The copy is what is checked, since the file may change meanwhile. */
static bool take_settings(const struct channel_control *control)
{
	memcpy(&image_settings, &control->settings, sizeof(image_settings));
	if (channel_settings_seal(&image_settings) == control->seal)
		return true;
	memset(&image_settings, 0, sizeof(image_settings));
	return false;
}

static struct channel_control *open_control(void)
{
	struct channel_control *control = shared_file_open(CHANNEL_CONTROL, sizeof(*control));
	bool is_short = !control && errno == EPROTO;

	/* With no folder, culens has ended. Any other failure only the user can be told about. */
	if (!control && errno == EPERM)
		dprintf(STDERR_FILENO,
			"culens: process %d is not traced: the folder that " CHANNEL_VARIABLE
			" names is not this user's alone\n",
			getpid());
	else if (!control && errno != ENOENT && !is_short)
		dprintf(STDERR_FILENO, "culens: process %d is not traced: %m\n", getpid());
	if (control ? !take_settings(control) : is_short) {
		dprintf(STDERR_FILENO,
			"culens: process %d is not traced: its agent is from another "
			"build of culens, or the control file is damaged\n",
			getpid());
		return NULL;
	}
	return control;
}

/* Once for a program and all its forks. */
static void open_channel(void)
{
	if (shared_folder_is_set())
		image_control = open_control();
	else
		has_own_recorder = own_recorder_is_wanted();
	if (!image_control && !has_own_recorder)
		return;
	fork_wipes = madvise(&image, sizeof(image), MADV_WIPEONFORK) == 0;
	pthread_atfork(NULL, NULL, wipe_in_child);
	on_exit(note_exit_handler, NULL);
}

/* A child that was forked after cuInit cannot use CUDA, and its story is in its parent's file,
 * while that is open. */
static void start_own_recorder(void)
{
	if (!has_own_recorder ||
	    (forks_descends_from_init() && image_control && !image_control->closed))
		return;
	image_control =
		own_recorder_start(shared_folder(), SHARED_FOLDER_SIZE) ? open_control() : NULL;
	/* What a thread has kept of its parent's is told from its own by the epoch. */
	if (image_control)
		image_control->images = inherited_epoch;
}

static void *publish(struct shared_file *file)
{
	void *memory = shared_file_publish(file, image_control);

	if (memory && fork_wipes)
		madvise(memory, file->head_size + file->data_size, MADV_DONTFORK);
	return memory;
}

static void describe_process(void *memory, const struct shared_file *file)
{
	struct channel_image *shared = memory;
	int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, shared->command, sizeof(shared->command));

	if (fd >= 0)
		close(fd);
	if (size <= 0)
		size = snprintf(shared->command, sizeof(shared->command), "%.255s",
				program_invocation_name);
	launch_variables_read(&shared->launch);
	shared->identity = (struct channel_identity){.number = file->image,
						     .pid = image.pid,
						     .parent = getppid(),
						     .command_size = size,
						     .pid_namespace = channel_pid_namespace(),
						     .start = image_now(false)};
	shared->identity.seal = channel_identity_seal(&shared->identity);
}

static bool create_image(void)
{
	struct shared_file file = {
		.image = atomic_fetch_add(&image_control->images, 1) + 1,
		.head_size = sizeof(struct channel_image),
		.tells_pid = channel_pid_namespace() != image_settings.pid_namespace,
		.fill = describe_process,
	};

	snprintf(file.name, sizeof(file.name), CHANNEL_IMAGE "%u", file.image);
	image.pid = getpid();
	image.all_calls = image_settings.all_calls;
	image.times_only = image_settings.times_only;
	image.use_ticks = image_settings.use_ticks;
	image.shared = publish(&file);
	if (image.shared)
		image.epoch = inherited_epoch = file.image;
	return image.shared;
}

bool image_attach(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct aside aside;

	if (image.epoch || image.failed)
		return !image.failed;
	interruptions_off(&aside);
	pthread_once(&once, open_channel);
	pthread_mutex_lock(&image.lock);
	if (!image.epoch && !image.failed)
		start_own_recorder();
	if (!image_control || image_control->closed) {
		image.failed = true;
	} else if (!image.epoch && !image.failed && !create_image()) {
		image.failed = true;
		image_control->lost_errno = errno;
		image_control->lost_images++;
	}
	unlock(&aside);
	return !image.failed;
}

static void describe_ring(void *memory, const struct shared_file *file)
{
	struct ring *ring = memory;

	ring->image = file->image;
	ring->size = file->data_size;
}

static struct lane *create_lane(void)
{
	struct shared_file file = {.image = image.epoch,
				   .head_size = sizeof(struct ring),
				   .data_size = RING_SIZE,
				   .least_data_size = RING_MIN_SIZE,
				   .fill = describe_ring};
	struct ring *ring;

	snprintf(file.name, sizeof(file.name), CHANNEL_RING "%u.%u", image.epoch, image.lane_count);
	ring = publish(&file);
	if (!ring)
		return NULL;
	image.lanes[image.lane_count].ring = ring;
	return &image.lanes[image.lane_count++];
}

struct lane *image_take_lane(void)
{
	struct aside aside;
	struct lane *lane;

	lock(&aside);
	lane = image.free_lanes;
	if (lane)
		image.free_lanes = lane->next_free;
	else if (image.lane_count < CHANNEL_MAX_RINGS && !image_control->closed)
		lane = create_lane();
	unlock(&aside);
	return lane;
}

void image_return_lane(struct lane *lane)
{
	struct aside aside;

	lock(&aside);
	lane->next_free = image.free_lanes;
	image.free_lanes = lane;
	unlock(&aside);
}

void image_note(enum note_kind kind, const char *text)
{
	size_t size = strlen(text) + 1, at = 0, used;
	struct aside aside;
	char *notes;

	if (!image_attach())
		return;
	lock(&aside);
	notes = image.shared->notes;
	used = LEAST(image.shared->notes_size, sizeof(image.shared->notes));
	while (at < used && (notes[at] != (char)kind || strcmp(notes + at + 1, text) != 0))
		at += strlen(notes + at + 1) + 2;
	if (at == used && used + 1 + size <= sizeof(image.shared->notes)) {
		notes[at] = (char)kind;
		memcpy(notes + at + 1, text, size);
		image.shared->notes_size = used + 1 + size;
	}
	unlock(&aside);
}

void image_note_exit(int status)
{
	note_exit(status, CHANNEL_EXITED | CHANNEL_ABRUPT);
}
