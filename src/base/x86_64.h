/* All of culens that depends on the processor: the cycle counter and the calling convention. */
#ifndef CULENS_BASE_X86_64_H
#define CULENS_BASE_X86_64_H

#ifndef __x86_64__
#error "culens runs on x86-64 only"
#endif

#include <cpuid.h>
#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

#define CPU_CACHE_LINE 64
#define CPU_PAGE 4096
#define CPU_ELF_MACHINE EM_X86_64

/* Whether a relocation of that type fills a word with the address of a function to call. */
static inline bool cpu_is_import(uint32_t type)
{
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

static ALWAYS_INLINE uint64_t cpu_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

/* Not before earlier instructions have run, nor after later ones have started. */
static ALWAYS_INLINE uint64_t cpu_ticks_fenced(void)
{
	uint64_t ticks;

	__builtin_ia32_lfence();
	ticks = __builtin_ia32_rdtsc();
	__builtin_ia32_lfence();
	return ticks;
}

/* Only the first half of that. Later stores are never seen early, so it serves an acquisition. */
static ALWAYS_INLINE uint64_t cpu_ticks_late(void)
{
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
}

static inline bool cpu_ticks_are_steady(void)
{
	unsigned int a, b, c, d;

	return __get_cpuid(0x80000007, &a, &b, &c, &d) && (d & 1 << 8);
}

/* The address need not be mapped. */
static ALWAYS_INLINE void cpu_prefetch_for_write(const void *address)
{
	__asm__ volatile("prefetchw (%0)" : : "r"(address));
}

/* The two halves of the product, xored. In a loop, GCC takes a 128-bit integer through memory. */
static ALWAYS_INLINE uint64_t cpu_fold_product(uint64_t a, uint64_t b)
{
	__asm__("mulq %1" : "+a"(a), "+d"(b) : : "cc");
	return a ^ b;
}

/* The registers that lead from a frame to its caller's, and their numbers in DWARF. */
struct cpu_frame {
	uintptr_t resume, sp, fp;
};

#define CPU_DWARF_FP 6
#define CPU_DWARF_SP 7
#define CPU_DWARF_RESUME 16
#define CPU_DWARF_REGISTERS 17
#define CPU_ADDRESS_BITS 47

/*
 * Leads to the caller of the function in which it stands, and unlike a frame fits a register. It
 * lasts no longer than that function's frame, so it must not be given to a call in tail position.
 */
#define CPU_LINK() ((const struct cpu_link *)__builtin_frame_address(0))

struct cpu_link {
	uintptr_t fp, resume;
};

static ALWAYS_INLINE struct cpu_frame cpu_follow(const struct cpu_link *link)
{
	return (struct cpu_frame){link->resume, (uintptr_t)(link + 1), link->fp};
}

/* Where a frame's return address lies, given its stack pointer. */
static ALWAYS_INLINE uintptr_t cpu_resume_below(uintptr_t sp)
{
	return ((const uintptr_t *)sp)[-1];
}

/* The arguments of a call of any shape. The wide entry below depends on this layout. */
struct cpu_arguments {
	uint64_t integer[6];
	double floating[8];
	const uint64_t *stack;
};

/* The return address of a call that came through the wide entry. */
static ALWAYS_INLINE const void *cpu_caller_of(const struct cpu_arguments *arguments)
{
	return (const void *)cpu_resume_below((uintptr_t)arguments->stack);
}

/* What CPU_WATCHING_ENTRY keeps on the stack during a call. */
struct cpu_watched {
	uint64_t integer[6];
	void *_Atomic *slot;
	uint64_t mark; /* The thread-local word, as it was before the call. */
	uint64_t padding, resume;
	uint64_t stack[];
};

/* An integer argument of a function that has no others, counted from 0. */
#define CPU_STACK_INDEX(argument) ((argument)-6)

typedef int cpu_narrow_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

/* A struct of words, passed by value after all registers, lies where stack arguments do. */
#define CPU_CALL_WITH_STACK(capacity, function, a, stack_words)                                    \
	__extension__({                                                                            \
		struct stack {                                                                     \
			uint64_t words[capacity];                                                  \
		} stack = {{0}};                                                                   \
		const uint64_t *i = (a)->integer;                                                  \
		const double *f = (a)->floating;                                                   \
                                                                                                   \
		for (uint32_t n = 0; n < (stack_words); n++)                                       \
			stack.words[n] = ((const volatile uint64_t *)(a)->stack)[n];               \
		((int (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, double,      \
			  double, double, double, double, double, double, double, struct stack))(  \
			function))(i[0], i[1], i[2], i[3], i[4], i[5], f[0], f[1], f[2], f[3],     \
				   f[4], f[5], f[6], f[7], stack);                                 \
	})

#define CPU_MAX_STACK_WORDS 45

/* Defined by CPU_CALL_WITH_ANY_STACK. */
int cpu_call_with_any_stack(void *function, const struct cpu_arguments *arguments,
			    uint64_t stack_words) __attribute__((visibility("hidden")));

static ALWAYS_INLINE int cpu_call(void *function, const struct cpu_arguments *arguments,
				  uint32_t stack_words)
{
	if (likely(stack_words <= 6))
		return CPU_CALL_WITH_STACK(6, function, arguments, stack_words);
	return cpu_call_with_any_stack(function, arguments, stack_words);
}

/* clang-format off */
#define CPU_BEGIN_IN(section, name) \
	".pushsection " section ",\"ax\"\n.p2align 4\n.globl " name "\n.type " name ",@function\n" \
	name ":\n.cfi_startproc\n"
#define CPU_BEGIN(name) CPU_BEGIN_IN(".text", name)
#define CPU_BEGIN_HOT(name) CPU_BEGIN_IN(".text.hot", name) ".hidden " name "\n"
#define CPU_END(name) ".cfi_endproc\n.size " name ",.-" name "\n.popsection\n"

/* A stub is 16 bytes. It passes an address on: as the sixth argument, or beside the arguments. */
#define CPU_STUB_SIZE 16
#define CPU_STUB_narrow(address, target) "endbr64\nlea " address "(%rip),%r9\njmp " target "\n"
#define CPU_STUB_wide(address, target) "endbr64\nlea " address "(%rip),%r11\njmp " target "\n"
#define CPU_NO_STUB ".pushsection .text\n.p2align 4\n.fill 16,1,0xcc\n.popsection\n"

/* Where wide stubs go. Calls handler(address, struct cpu_arguments *). */
#define CPU_WIDE_ENTRY(name, handler) \
	CPU_BEGIN_HOT(name) \
	"sub $120,%rsp\n.cfi_adjust_cfa_offset 120\n" \
	"mov %rdi,(%rsp)\nmov %rsi,8(%rsp)\nmov %rdx,16(%rsp)\n" \
	"mov %rcx,24(%rsp)\nmov %r8,32(%rsp)\nmov %r9,40(%rsp)\n" \
	".irp n,0,1,2,3,4,5,6,7\nmovq %xmm\\n,48+8*\\n(%rsp)\n.endr\n" \
	"lea 128(%rsp),%rax\nmov %rax,112(%rsp)\n" \
	"mov %r11,%rdi\nmov %rsp,%rsi\ncall " handler "\n" \
	"add $120,%rsp\n.cfi_adjust_cfa_offset -120\nret\n" CPU_END(name)

/* An odd number of words gets one of padding, which keeps the stack aligned. */
#define CPU_CALL_WITH_ANY_STACK \
	CPU_BEGIN_HOT("cpu_call_with_any_stack") \
	"push %rbp\n.cfi_adjust_cfa_offset 8\n.cfi_offset %rbp,-16\n" \
	"mov %rsp,%rbp\n.cfi_def_cfa_register %rbp\n" \
	"mov %rdi,%r11\nmov %rsi,%r10\nmov 112(%r10),%rax\n" \
	"test $1,%dl\njz 1f\npush %rax\n" \
	"1: push -8(%rax,%rdx,8)\ndec %rdx\njnz 1b\n" \
	"mov (%r10),%rdi\nmov 8(%r10),%rsi\nmov 16(%r10),%rdx\n" \
	"mov 24(%r10),%rcx\nmov 32(%r10),%r8\nmov 40(%r10),%r9\n" \
	".irp n,0,1,2,3,4,5,6,7\nmovq 48+8*\\n(%r10),%xmm\\n\n.endr\n" \
	"call *%r11\nleave\n.cfi_def_cfa %rsp,8\nret\n" CPU_END("cpu_call_with_any_stack")

/*
 * Where wide stubs go whose address is a slot with a function in it, for calls without floats that
 * matter only if they fail. `words` on the stack must be even. An empty slot diverts to `unbound`,
 * a wide entry. A result other than 0 is passed through failed(struct cpu_watched *, result).
 */
#define CPU_PUSH(operand) "pushq " operand "\n.cfi_adjust_cfa_offset 8\n"
#define CPU_WATCHING_ENTRY(name, words, mark, unbound, failed) \
	CPU_BEGIN_HOT(name) \
	"mov (%r11),%rax\ntest %rax,%rax\njz " unbound "\nmov " mark "@gottpoff(%rip),%r10\n" \
	CPU_PUSH("%rax") CPU_PUSH("%fs:(%r10)") CPU_PUSH("%r11") CPU_PUSH("%r9") CPU_PUSH("%r8") \
	CPU_PUSH("%rcx") CPU_PUSH("%rdx") CPU_PUSH("%rsi") CPU_PUSH("%rdi") \
	".rept " words "\n" CPU_PUSH("72+8*" words "(%rsp)") ".endr\n" \
	"call *%rax\ntest %eax,%eax\njnz 2f\n" \
	"1: add $72+8*" words ",%rsp\n.cfi_remember_state\n.cfi_def_cfa_offset 8\nret\n" \
	".cfi_restore_state\n2: lea 8*" words "(%rsp),%rdi\nmov %eax,%esi\ncall " failed "\njmp 1b\n" \
	CPU_END(name)

/*
 * Defines a function of two arguments that leaves no frame between its caller and the real one,
 * which may look at its return address. Calls decide(first, second, return address), which gives
 * a struct cpu_diversion.
 */
#define CPU_DIVERTING_ENTRY(name, decide) \
	CPU_BEGIN(name) "endbr64\n" \
	"mov (%rsp),%rdx\npush %rdi\n.cfi_adjust_cfa_offset 8\ncall " decide "\n" \
	"pop %rdi\n.cfi_adjust_cfa_offset -8\n" \
	"test %rdx,%rdx\njz 1f\nmov %rax,%rsi\njmp *%rdx\n1: ret\n" CPU_END(name)
/* clang-format on */

/* With a target, jump there with value as the second argument. Without one, return value. */
struct cpu_diversion {
	uintptr_t value;
	void *target;
};

#endif
