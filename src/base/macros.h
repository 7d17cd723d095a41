#ifndef CULENS_BASE_MACROS_H
#define CULENS_BASE_MACROS_H

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ROUND_UP(value, step) (((value) + (step)-1) / (step) * (step))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
/* The linker puts these side by side. */
#define HOT __attribute__((hot))
/* Before a loop of a few turns, known when it is compiled. A cold loop is mispredicted twice. */
#define UNROLLED _Pragma("GCC unroll 16")
#define PRINTF_LIKE(pattern) __attribute__((format(printf, pattern, (pattern) + 1)))

#define KIB 1024L
#define MIB (1024 * KIB)
#define MICROSECOND 1000L
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

#endif
