/* A thread's hold on a ring: taken at its first call, and given back when it exits. */
#ifndef CULENS_AGENT_THREAD_H
#define CULENS_AGENT_THREAD_H

#include "agent/fleeting.h"
#include "agent/image.h"

/* How far past its cursor a thread fetches the ring's lines. */
#define THREAD_LOOK_AHEAD (48L * CPU_CACHE_LINE)

struct thread {
	uint64_t failures; /* Of the program's calls. It comes first for the code in runtime.c. */
	/*
	 * The next free slot in the stack of open calls. It equals open_end where no call can be
	 * recorded: without a ring, too deep, or in a signal handler while a record is half
	 * written.
	 */
	struct ring_call *open, *open_end;
	struct ring_writer writer;
	uint32_t epoch; /* The image's when the ring was taken; 0 without one. */
	uint32_t tid;
	struct lane *lane;
	uint64_t last_end; /* Of its last record. */
	/* The last Python stack that was taken with its caller, and the call that it was for. */
	struct walked {
		const void *frame;
		uint64_t hash, token;
	} walked;
	uint32_t calls_until_retry;
	uint32_t own_calls;   /* How many of the agent's own calls are open. */
	uint16_t block_flags; /* For the heap's records. */
	bool exiting;	      /* Its destructor has run, so it must give a ring back by itself. */
	struct {
		uint64_t handle, head, count;
	} last_poll;
	struct fleeting fleeting;
};

extern _Thread_local struct thread self
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* A signal handler on this thread sees what comes before this, before what comes after. */
#define order_for_signals() atomic_signal_fence(memory_order_seq_cst)

/* False in the child of a fork, whose ring is its parent's. */
static ALWAYS_INLINE bool thread_is_current(void)
{
	return self.epoch == relaxed_load(&image.epoch);
}

static ALWAYS_INLINE bool thread_can_record(void)
{
	return likely(self.open != self.open_end) && likely(thread_is_current());
}

/* Takes a ring if the thread has none. Returns whether it took one. */
bool thread_attach(void);

/* Undoes thread_attach where no destructor will. */
void thread_detach_if_exiting(void);

/* Around work that may be a thread's first, or come after its destructor. */
static ALWAYS_INLINE bool thread_enter(void)
{
	return !thread_can_record() && thread_attach();
}

static ALWAYS_INLINE void thread_leave(bool attached)
{
	if (unlikely(attached))
		thread_detach_if_exiting();
}

bool thread_wait_for_room(size_t size);
void thread_count_drop(void);

/* Waits briefly for the recorder to take in what this thread has published. Keeps errno. */
void thread_wait_until_read(void);

/*
 * Room for a record of up to `size` bytes, or NULL. Until thread_end_record, which must follow
 * either way, calls on this thread are dropped.
 */
static ALWAYS_INLINE struct ring_record *thread_begin_record(size_t size)
{
	self.open = self.open_end;
	order_for_signals();
	if (likely(ring_has_room(&self.writer, size)) || thread_wait_for_room(size))
		return (struct ring_record *)self.writer.cursor;
	return NULL;
}

static ALWAYS_INLINE void thread_publish(const struct ring_record *record)
{
	size_t size = sizeof(*record) + (size_t)record->record.words * 8;
	const uint8_t *horizon;

	self.last_end = record->end;
	ring_publish(&self.writer, size);
	/*
	 * The recorder read these lines a lap ago: take them back while the program runs. As many
	 * as the record used, so that none is left out, and most need no loop.
	 */
	horizon = self.writer.cursor + THREAD_LOOK_AHEAD;
	cpu_prefetch_for_write(horizon);
	cpu_prefetch_for_write(horizon - CPU_CACHE_LINE);
	cpu_prefetch_for_write(horizon - 2L * CPU_CACHE_LINE);
	if (likely(size <= 3L * CPU_CACHE_LINE))
		return;
	for (size_t back = 3L * CPU_CACHE_LINE; back < size; back += CPU_CACHE_LINE)
		cpu_prefetch_for_write(horizon - back);
}

static ALWAYS_INLINE void thread_end_record(struct ring_call *open)
{
	order_for_signals();
	self.open = open;
}

/*
 * Publishes a record whose payload is `size` bytes and then a string; or with a NULL string, whole
 * words. Returns whether it did.
 */
bool thread_publish_text(const struct record *header, uint64_t when, const void *bytes, size_t size,
			 const char *string, size_t length);

#endif
