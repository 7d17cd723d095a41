/*
 * One thread's way to the recorder, in shared memory: its records, its counts and its open calls.
 *
 * head and tail count bytes and only grow. Bytes [tail, head) are the reader's and the rest are
 * the writer's. A record never straddles the end: a WRAP record sends both to the start. A ring
 * has one writer at a time; a lock orders each with the next.
 */
#ifndef CULENS_FORMAT_RING_H
#define CULENS_FORMAT_RING_H

#include <stdatomic.h>
#include <string.h>

#include "api/generated/functions.h"
#include "base/x86_64.h"
#include "format/record.h"

#define RING_SIZE MIB
#define RING_MIN_SIZE (128 * KIB)
#define RING_MAX_DEPTH 8

/* Times are in the agent's ticks. */
struct ring_record {
	uint64_t start, end;
	struct record record;
};

#define RING_MAX_RECORD (offsetof(struct ring_record, record) + RECORD_MAX_SIZE)

/* The token of a counted call, which reads no clock: this, and its function's count so far. */
#define RING_COUNTED (1ULL << 63)

/*
 * A call in flight. The token, its start, is stored last and cleared after its record is
 * published, so the call is always in the slot or in the ring, and for a moment in both.
 * The other fields hold still while the token does.
 */
struct ring_call {
	_Alignas(CPU_CACHE_LINE) _Atomic uint64_t token;
	_Atomic uint32_t tid;
	_Atomic uint16_t function;
	_Atomic uint16_t flags;
	_Atomic uint64_t words[API_MAX_WORDS];
	_Atomic uint64_t stack; /* Where the flags say so. */
};

/* Lines that the two sides write are two apart, since processors fetch them in pairs. */
struct ring {
	uint32_t image;
	uint32_t size; /* Of data; a power of two. */
	_Alignas(2 * CPU_CACHE_LINE) _Atomic uint64_t head;
	_Atomic uint64_t dropped;
	_Alignas(2 * CPU_CACHE_LINE) _Atomic uint64_t tail;
	_Alignas(2 * CPU_CACHE_LINE) struct ring_call calls[RING_MAX_DEPTH];
	_Atomic uint64_t counts[API_FUNCTION_COUNT];
	_Alignas(CPU_PAGE) uint8_t data[];
};

#define relaxed_load(object) atomic_load_explicit(object, memory_order_relaxed)
#define relaxed_store(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

/* The writer's own view, so that the common case reads nothing that the reader writes. */
struct ring_writer {
	uint8_t *cursor;
	uint8_t *limit; /* [cursor, limit) is known to be free. */
	uint64_t bias;	/* head = cursor + bias */
	struct ring *ring;
};

void ring_writer_init(struct ring_writer *writer, struct ring *ring);

/* Looks at the tail, and wraps if need be. Returns whether `size` bytes are now free. */
bool ring_make_room(struct ring_writer *writer, size_t size);

static ALWAYS_INLINE bool ring_has_room(const struct ring_writer *writer, size_t size)
{
	return writer->cursor + size <= writer->limit;
}

/* Hands the record at the cursor to the reader. The release pairs with ring_read's acquire. */
static ALWAYS_INLINE void ring_publish(struct ring_writer *writer, size_t size)
{
	writer->cursor += size;
	atomic_store_explicit(&writer->ring->head, (uintptr_t)writer->cursor + writer->bias,
			      memory_order_release);
}

/* The program can scribble on its rings, so the reader keeps its own copy of what it relies on. */
struct ring_reader {
	struct ring *ring;
	uint64_t size;
	uint64_t tail, head;
	uint64_t damaged; /* Times that nonsense made it skip to the head. */
};

void ring_reader_init(struct ring_reader *reader, struct ring *ring, uint32_t size);

/* Takes in what has been published so far. Returns its size. */
uint64_t ring_read(struct ring_reader *reader);

/* Lets the writer have back all that ring_next has passed. */
static inline void ring_release(struct ring_reader *reader)
{
	atomic_store_explicit(&reader->ring->tail, reader->tail, memory_order_release);
}

/* Most records are no larger, and a copy of a fixed size takes neither a call nor a branch. */
#define RING_USUAL_RECORD 128

/*
 * Copies the next record that ring_read took in to `out`, which has room for RING_MAX_RECORD
 * bytes. Returns its size, or 0 if there is none. Only the copy is ever looked at, so what the
 * program writes meanwhile cannot undo a check.
 */
static ALWAYS_INLINE size_t ring_next(struct ring_reader *reader, struct ring_record *out)
{
	while (reader->tail != reader->head) {
		uint64_t offset = reader->tail & (reader->size - 1), left = reader->size - offset;
		uint64_t ready = LEAST(left, reader->head - reader->tail), size = left;
		const uint8_t *next = reader->ring->data + offset;
		bool wraps = left < sizeof(*out);

		if (likely(ready >= RING_USUAL_RECORD))
			memcpy(out, next, RING_USUAL_RECORD);
		else if (ready >= sizeof(*out))
			memcpy(out, next, ready);
		/* Else the compiler may read the ring again in place of the copy. */
		atomic_signal_fence(memory_order_seq_cst);
		if (likely(ready >= sizeof(*out))) {
			wraps = out->record.kind == RECORD_WRAP;
			size = wraps ? left : sizeof(*out) + (uint64_t)out->record.words * 8;
		}
		if (unlikely(size > ready || size > RING_MAX_RECORD)) {
			reader->damaged++;
			reader->tail = reader->head;
			break;
		}
		reader->tail += size;
		if (unlikely(wraps))
			continue;
		if (size > RING_USUAL_RECORD) {
			memcpy((uint8_t *)out + RING_USUAL_RECORD, next + RING_USUAL_RECORD,
			       size - RING_USUAL_RECORD);
			atomic_signal_fence(memory_order_seq_cst);
		}
		return size;
	}
	return 0;
}

/* Copies an open call as an OPEN record. Returns its token, or 0 if it is over. */
uint64_t ring_copy_call(struct ring *ring, int depth, struct record *out);

#endif
