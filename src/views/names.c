#include "views/names.h"

#include <signal.h>

#include "base/json.h"

void name_result(struct text *out, const struct api_tables *api, uint32_t function, int32_t result)
{
	const struct api_library *library = &api->libraries[api->functions[function].library];
	const char *name =
		api_constant_name(api, &api->types[library->result_type], (uint32_t)result);

	if (name)
		text_add(out, name);
	else
		text_signed(out, result);
}

bool name_flags(struct text *out, const struct api_tables *api, const struct api_type *type,
		uint64_t bits)
{
	uint64_t left = bits;
	bool named = false;

	for (uint32_t row = type->first; row < type->first + type->count; row++) {
		uint64_t value = api->constants[row].value;

		if (value ? (left & value) != value : bits || named)
			continue;
		if (named)
			text_char(out, '|');
		text_add(out, api_text(api, api->constants[row].name));
		left &= ~value;
		named = true;
	}
	if (named && left) {
		text_char(out, '|');
		text_hex(out, left);
	}
	return named;
}

#define SIGNAL(name) [name] = #name

void name_signal(struct text *out, int signal)
{
	static const char *const names[] = {
		SIGNAL(SIGHUP),	   SIGNAL(SIGINT),  SIGNAL(SIGQUIT), SIGNAL(SIGILL),
		SIGNAL(SIGTRAP),   SIGNAL(SIGABRT), SIGNAL(SIGBUS),  SIGNAL(SIGFPE),
		SIGNAL(SIGKILL),   SIGNAL(SIGUSR1), SIGNAL(SIGSEGV), SIGNAL(SIGUSR2),
		SIGNAL(SIGPIPE),   SIGNAL(SIGALRM), SIGNAL(SIGTERM), SIGNAL(SIGXCPU),
		SIGNAL(SIGVTALRM), SIGNAL(SIGXFSZ), SIGNAL(SIGPROF), SIGNAL(SIGIO),
		SIGNAL(SIGPWR),	   SIGNAL(SIGSYS),
	};

	if ((size_t)signal < ARRAY_SIZE(names) && names[signal])
		text_add(out, names[signal]);
	else
		text_format(out, "signal %d", signal);
}

void name_ending(struct text *out, enum ending ending, int status)
{
	switch (ending) {
	case ENDING_EXITED:
		text_format(out, "exited with %d", status);
		break;
	case ENDING_KILLED:
		text_add(out, "killed by ");
		name_signal(out, status);
		break;
	case ENDING_EXEC:
		text_add(out, "replaced by exec");
		break;
	case ENDING_RUNNING:
		text_add(out, "still running when the recording ended");
		break;
	default:
		text_add(out, "ended without exit(), probably by a signal");
	}
}

void name_time(struct text *out, uint64_t ns)
{
	text_unsigned(out, ns / SECOND);
	text_char(out, '.');
	text_padded(out, ns % SECOND / MICROSECOND, 6);
}

void name_command(struct text *out, struct words command, size_t limit)
{
	for (size_t at = 0; at < command.size;) {
		const char *word = command.bytes + at;
		size_t length = strlen(word), shown = LEAST(length, limit - LEAST(at, limit));

		if (at)
			text_char(out, ' ');
		if (length && (!shown || !strpbrk(word, " \t\n\"'\\;|&$")))
			escape_terminal(out, word, shown);
		else
			escape_quoted(out, word, shown);
		if (shown < length) {
			text_add(out, "...");
			break;
		}
		at += length + 1;
	}
}

void name_title(struct text *out, const struct process *process, size_t limit)
{
	struct words words = process_title(process);
	size_t length = words.size ? strlen(words.bytes) : 0;

	if (length + 1 != words.size) {
		name_command(out, words, limit);
		return;
	}
	escape_terminal(out, words.bytes, LEAST(length, limit));
	text_add(out, length > limit ? "..." : "");
}

void name_run(struct text *out, const struct model *model, size_t limit)
{
	if (model->guest && model->processes.count)
		name_title(out, model->processes.items[0], limit);
	else
		name_command(out, model->command, limit);
}

void name_title_json(struct text *out, const struct process *process)
{
	struct words words = process_title(process);
	struct text title = {0};

	for (size_t at = 0; at + 1 < words.size; at++)
		text_char(&title, (char)(words.bytes[at] ? words.bytes[at] : ' '));
	json_string(out, "title", text_string(&title));
	text_free(&title);
}

const char *name_log_level(int level)
{
	return level == LOG_ERROR ? "error" : "warning";
}
