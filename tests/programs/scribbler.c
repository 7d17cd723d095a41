/* A program that writes over what it shares with the recorder. The number is a seed. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

#include "base/clock.h"
#include "format/channel.h"
#include "tests/programs/program.h"

#define BURSTS 200
#define WRITES_IN_A_BURST 500
#define FORGERIES 50000

struct region {
	uint8_t *bytes;
	size_t size;
};

static CUcontext context;

static uint64_t random_word(uint64_t *seed)
{
	uint64_t z = *seed += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

/* The first shared mapping with that in its name. */
static struct region find(const char *name)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	uintptr_t from = 0, to = 0;
	char line[1024], *end;

	while (maps && !from && fgets(line, sizeof(line), maps)) {
		if (!strstr(line, " rw-s ") || !strstr(strrchr(line, '/'), name))
			continue;
		from = strtoul(line, &end, 16);
		to = strtoul(end + 1, NULL, 16);
	}
	REQUIRE(from && !fclose(maps));
	return (struct region){(uint8_t *)from, to - from};
}

/* The agent trusts its own memory, so it may fall. It is the recorder that must not. */
static void leave(int signal)
{
	(void)signal;
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it only ends the process. */
	syscall(SYS_exit_group, 0);
}

static void *keep_calling(void *unused)
{
	CUdeviceptr block;
	CUdevice device;

	(void)unused;
	for (;;) {
		cuCtxSetCurrent(context);
		cuCtxGetDevice(&device);
		if (!cuMemAlloc_v2(&block, 256))
			cuMemFree_v2(block);
	}
	return NULL;
}

static void start(void)
{
	context = start_cuda();
	signal(SIGSEGV, leave);
	signal(SIGBUS, leave);
	signal(SIGILL, leave);
}

/* `aim` gives an offset. With none, any will do. */
static void scribble(const char *name, size_t size, size_t (*aim)(void *, uint64_t), uint64_t seed)
{
	struct region region;
	pthread_t caller;

	REQUIRE(!pthread_create(&caller, NULL, keep_calling, NULL));
	region = find(name);
	for (int burst = 0; burst < BURSTS; burst++) {
		for (int i = 0; i < WRITES_IN_A_BURST; i++) {
			uint64_t word = random_word(&seed);
			size_t offset = aim ? aim(region.bytes, word) : word % size;

			((volatile uint8_t *)region.bytes)[offset] = word >> 56;
		}
		clock_sleep(MILLISECOND);
	}
	leave(0);
}

/* At what has just been published, where the recorder is reading. */
static size_t aim_at_records(void *memory, uint64_t word)
{
	struct ring *ring = memory;

	return sizeof(*ring) + ((ring->head - word % (16 * KIB)) & (ring->size - 1));
}

/* More often at its first words and its open calls than at its counts. */
static size_t aim_at_header(void *memory, uint64_t word)
{
	size_t from = offsetof(struct ring, head);

	(void)memory;
	return from +
	       word % ((word >> 32 & 1 ? sizeof(struct ring) : offsetof(struct ring, counts)) -
		       from);
}

/* The ring of a thread that has ended is the next thread's, and is the only one. */
static void *start_and_end(void *unused)
{
	start();
	return unused;
}

static void start_elsewhere(void)
{
	pthread_t first;

	REQUIRE(!pthread_create(&first, NULL, start_and_end, NULL) && !pthread_join(first, NULL));
}

static void records(long seed)
{
	start_elsewhere();
	scribble(CHANNEL_RING, 0, aim_at_records, seed);
}

static void header(long seed)
{
	start_elsewhere();
	scribble(CHANNEL_RING, 0, aim_at_header, seed);
}

static struct ring *wait_until_read(void)
{
	struct ring *ring = (struct ring *)find(CHANNEL_RING).bytes;

	while (ring->tail != ring->head)
		clock_sleep(MILLISECOND);
	return ring;
}

/* Once the recorder knows whose it is. `identity` is for before that. */
static void image(long seed)
{
	start();
	wait_until_read();
	scribble(CHANNEL_IMAGE, sizeof(struct channel_image), NULL, seed);
}

/* Changes one byte, while the test holds the recorder still, and later calls again. */
static void identity(long offset)
{
	CUdevice device;

	pause_for_input("ready");
	start_cuda();
	find(CHANNEL_IMAGE).bytes[offset] ^= 0x40;
	pause_for_input("changed");
	OK(cuCtxGetDevice(&device));
}

static void control(long seed)
{
	start();
	scribble(CHANNEL_CONTROL, sizeof(struct channel_control), NULL, seed);
}

/* Leaves settings that would make every call fail, or with a step of 0 divide by it. */
static void settings(long step)
{
	struct channel_control *shared;
	CUdeviceptr block;

	start_cuda();
	shared = (void *)find(CHANNEL_CONTROL).bytes;
	for (int i = 0; i < 100; i++) {
		struct injection *injection = &shared->settings.injections[0];

		memset(injection, 0xff, sizeof(*injection));
		injection->first = 1;
		injection->step = step;
		shared->settings.injection_count = 1;
		OK(cuMemAlloc_v2(&block, 256));
		OK(cuMemFree_v2(block));
	}
}

/* Publishes good records, and while they are read turns each into that kind and back. */
static void forge(long kind)
{
	static const char text[32] = "forged!\0forged";
	const size_t size = sizeof(struct ring_record) + sizeof(text);
	struct ring *ring;
	uint64_t head;

	start_elsewhere();
	ring = wait_until_read();
	head = ring->head;
	for (int sent = 0; sent < FORGERIES;) {
		uint64_t from = head;

		for (int i = 0; i < 1000; i++, sent++) {
			size_t offset = head & (ring->size - 1);
			struct ring_record *out = (void *)(ring->data + offset);

			if (ring->size - offset < size) {
				if (ring->size - offset >= sizeof(*out))
					out->record.kind = RECORD_WRAP;
				head += ring->size - offset;
				from = head;
				continue;
			}
			*out = (struct ring_record){
				.record = {.kind = RECORD_NAME, .words = sizeof(text) / 8}};
			memcpy(out->record.payload, text, sizeof(text));
			head += size;
		}
		/* The first is never good, so there is a loss however the race goes. */
		((struct ring_record *)(ring->data + (from & (ring->size - 1))))->record.kind =
			kind;
		ring->head = head;
		channel_ring_doorbell((void *)find(CHANNEL_CONTROL).bytes);
		for (int lap = 0; ring->tail != head; lap++)
			for (uint64_t at = from + size; at < head; at += size)
				*(volatile uint8_t *)&(
					 (struct ring_record *)(ring->data +
								(at & (ring->size - 1))))
					 ->record.kind = lap % 2 ? RECORD_NAME : kind;
	}
	leave(0);
}

/* Waits inside no call, for the test to do its damage. */
static void wait_then_leave(long unused)
{
	(void)unused;
	start();
	pause_for_input("ready");
	leave(0);
}

static void print_image_size(long unused)
{
	(void)unused;
	printf("%zu\n", sizeof(struct channel_image));
}

static const struct scenario scenarios[] = {
	{"records", records},	{"header", header},	   {"image", image},
	{"identity", identity}, {"control", control},	   {"settings", settings},
	{"forge", forge},	{"wait", wait_then_leave}, {"image-size", print_image_size},
};

SCENARIO_MAIN(scenarios)
