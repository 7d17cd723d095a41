/* The checks of the Python and the Julia on PATH. */
#include "agent/interpreters.h"

#include <stdlib.h>

#include "base/prefix.h"
#include "cli/doctor/child.h"
#include "cli/doctor/doctor.h"
#include "probe/probe.h"
#include "recorder/obstacle.h"

#define FRAME_NAME "culens_doctor_frame"
#define NATIVE_ONLY "stacks are native only, so findings do not name lines of "

/* Files in the current folder must not stand in for modules. */
#define OWN_MODULES_ONLY "import sys\nsys.path[:] = [x for x in sys.path if x]\n"

/* The first facts are for any version at all. The module is found, not run. */
static const char description[] = OWN_MODULES_ONLY
	"def say(key, value): sys.stdout.write('\\n" FACT_MARK "%s=%s\\n' % (key, value))\n"
	"say('path', sys.executable)\n"
	"say('version', '%d.%d.%d' % tuple(sys.version_info[:3]))\n"
	"if hasattr(sys, 'gettotalrefcount'): say('kind', 'a debug build')\n"
	"if sys.version_info[3] in ('alpha', 'beta'): say('kind', 'a preview')\n"
	"if sys.version_info >= (3, 4):\n"
	"    if sys.implementation.name != 'cpython': say('kind', sys.implementation.name)\n"
	"    import importlib.util\n"
	"    spec = importlib.util.find_spec('culens')\n"
	"    if spec and spec.origin: say('module', spec.origin)\n";

static const char trial[] = OWN_MODULES_ONLY
	"import ctypes\n"
	"def " FRAME_NAME "(): ctypes.CDLL(sys.argv[1]).probe_echo()\n" FRAME_NAME "()\n";

static bool python_is_known(const char *version)
{
	long minor = starts_with(version, "3.") ? strtol(version + 2, NULL, 10) : 0;

	return minor >= PYTHON_OLDEST_MINOR && minor <= PYTHON_NEWEST_MINOR;
}

/* Leaves *readable as it is if no call could be made, as without ctypes. */
static bool try_frames(const struct doctor *doctor, const char *python, bool *readable)
{
	struct child trace =
		child_run((const char *[]){doctor->self, "trace", "--json", "-k", "-e", PROBE_CALL,
					   "--", python, "-c", trial, doctor->echo, NULL},
			  doctor->timeout_ns);
	bool tried = child_wrote(&trace, "\"name\":\"" PROBE_CALL "\"");

	if (tried)
		*readable = child_wrote(&trace, "\"function\":\"" FRAME_NAME "\"");
	child_free(&trace);
	return tried;
}

static void judge_frames(struct doctor *doctor, const char *path, const char *version,
			 const char *kind)
{
	struct check *check = diagnosis_add(&doctor->diagnosis, "Python", "%s%s%s, at %s", version,
					    kind ? ", " : "", kind ? kind : "", path);
	const char *obstacle = obstacle_to_preload(path);
	bool readable = !kind && python_is_known(version);

	text_add(&check->path, path);
	text_add(&check->version, version);
	if (obstacle) {
		text_format(&check->found, "; it %s", obstacle);
		check_fault(check, HEALTH_WARNING, "its programs cannot be traced",
			    "use another Python");
		return;
	}
	if (doctor->can_record && try_frames(doctor, path, &readable))
		text_add(&check->found, readable ? "; its frames were read" : "");
	else
		text_add(&check->found, readable ? "; culens reads this version's frames" : "");
	if (readable)
		return;
	text_add(&check->found, "; its frames cannot be read");
	check_fault(check, HEALTH_WARNING, NATIVE_ONLY "Python", "");
	text_format(&check->fix, "use a release build of CPython 3.%d to 3.%d", PYTHON_OLDEST_MINOR,
		    PYTHON_NEWEST_MINOR);
}

static void judge_module(struct doctor *doctor, const char *module)
{
	struct check *check = diagnosis_add(&doctor->diagnosis, "Python module", "%s",
					    module ? module : "not installed for that Python");

	if (module)
		text_add(&check->path, module);
	else
		check_fault(
			check, HEALTH_NOTE,
			"`import culens` and `pytest --culens` would fail; tracing needs neither",
			"`pip install` culens's wheel with that Python");
}

static void add_silent(struct doctor *doctor, const char *name, const char *command,
		       struct child *child)
{
	const char *words = child_last_words(child);

	check_fault(diagnosis_add(&doctor->diagnosis, name, "%s %s%s%s", command,
				  *child->trouble ? child->trouble : "did not give its version",
				  *words ? ": " : "", words),
		    HEALTH_WARNING, "whether its frames can be read is not known",
		    "mend it, or put another first in PATH");
}

void check_python(struct doctor *doctor)
{
	const char *command = command_exists("python3") ? "python3" : "python", *path, *version;
	struct child python;

	if (!command_exists(command)) {
		diagnosis_add(&doctor->diagnosis, "Python", "none in PATH, and culens needs none");
		return;
	}
	python = child_run((const char *[]){command, "-c", description, NULL}, doctor->timeout_ns);
	path = child_fact(&python, "path", 0);
	version = child_fact(&python, "version", 0);
	if (path && version) {
		judge_frames(doctor, *path ? path : command, version,
			     child_fact(&python, "kind", 0));
		judge_module(doctor, child_fact(&python, "module", 0));
	} else {
		add_silent(doctor, "Python", command, &python);
	}
	child_free(&python);
}

void check_julia(struct doctor *doctor)
{
	static const char lead[] = "julia version ";
	const char *version;
	struct check *check;
	struct child julia;

	if (!command_exists("julia"))
		return;
	julia = child_run((const char *[]){"julia", "--version", NULL}, doctor->timeout_ns);
	version = strstr(text_string(&julia.output), lead);
	if (version) {
		version += strlen(lead);
		check = diagnosis_add(&doctor->diagnosis, "Julia", "%.*s",
				      (int)strcspn(version, "\n"), version);
		text_add(&check->version, text_string(&check->found));
		if (julia_is_known(version))
			text_add(&check->found, "; culens reads this version's frames");
		else
			check_fault(check, HEALTH_WARNING, NATIVE_ONLY "Julia",
				    "use Julia " JULIA_VERSIONS);
	} else {
		add_silent(doctor, "Julia", "julia", &julia);
	}
	child_free(&julia);
}
