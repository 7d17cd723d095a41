#include "views/export/schema.h"

#define ID "id INTEGER PRIMARY KEY, "
#define PROCESS "process_id INTEGER NOT NULL REFERENCES processes, "
#define STACK "stack_id INTEGER REFERENCES stacks"
#define KERNEL "kernel_id INTEGER REFERENCES kernels, "
#define TIMES "start_ns INTEGER NOT NULL, duration_ns INTEGER, "
#define PLACE "function TEXT, file TEXT, line INTEGER"

const struct table_row schema_tables[TABLES] = {
	[TABLE_RECORDINGS] = {"recordings",
			      "(" ID
			      "path TEXT, host TEXT, command TEXT, started_unix_ns INTEGER, " TIMES
			      "complete INTEGER, dropped INTEGER, problems TEXT)"},
	[TABLE_PROCESSES] = {"processes",
			     "(" ID "recording_id INTEGER NOT NULL REFERENCES recordings, "
			     "pid INTEGER, parent_pid INTEGER, command TEXT, " TIMES
			     "ending TEXT)"},
	[TABLE_RANKS] = {"ranks", "(" PROCESS "job INTEGER, rank INTEGER)"},
	[TABLE_THREADS] = {"threads", "(" PROCESS "tid INTEGER, name TEXT, "
				      "PRIMARY KEY (process_id, tid) ON CONFLICT REPLACE)"},
	[TABLE_CALLS] = {"calls",
			 "(" ID PROCESS "tid INTEGER, " TIMES
			 "depth INTEGER, name TEXT NOT NULL, api TEXT, result TEXT, "
			 "failed INTEGER, injected INTEGER, " KERNEL STACK ", arguments TEXT)"},
	[TABLE_COUNTED_CALLS] = {"counted_calls",
				 "(" PROCESS "name TEXT NOT NULL, api TEXT, count INTEGER)"},
	[TABLE_KERNELS] = {"kernels", "(" ID "name TEXT, symbol TEXT)"},
	[TABLE_OPERATIONS] = {"operations", "(" ID PROCESS "device INTEGER, stream INTEGER, " TIMES
					    "kind TEXT, call_id INTEGER REFERENCES calls, " STACK
					    ", graph INTEGER, " KERNEL
					    "grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, "
					    "block_x INTEGER, block_y INTEGER, block_z INTEGER, "
					    "registers INTEGER, shared_bytes INTEGER, "
					    "bytes INTEGER, source TEXT, destination TEXT)"},
	[TABLE_RANGES] = {"ranges", "(" ID PROCESS "tid INTEGER, " TIMES
				    "kind TEXT, domain TEXT, name TEXT, unfinished INTEGER)"},
	[TABLE_STACKS] = {"stacks", "(" ID PLACE ")"},
	[TABLE_STACK_FRAMES] = {"stack_frames",
				"(" STACK ", depth INTEGER, frame_id INTEGER REFERENCES frames, "
				"PRIMARY KEY (stack_id, depth)) WITHOUT ROWID"},
	[TABLE_FRAMES] = {"frames",
			  "(" ID PLACE ", module TEXT, module_offset INTEGER, library INTEGER)"},
	[TABLE_MEMORY] = {"memory",
			  "(" PROCESS "device INTEGER, time_ns INTEGER, total_bytes INTEGER, "
			  "allocated_bytes INTEGER, tensor_bytes INTEGER)"},
	[TABLE_HOLDINGS] = {"holdings", "(" PROCESS "device INTEGER, kind TEXT, call TEXT, " STACK
					", peak_count INTEGER, peak_bytes INTEGER, "
					"end_count INTEGER, end_bytes INTEGER)"},
	[TABLE_FINDINGS] = {"findings",
			    "(" ID PROCESS
			    "time_ns INTEGER, rule TEXT, severity TEXT, message TEXT, "
			    "advice TEXT, count INTEGER, bytes INTEGER, uncertain INTEGER, " STACK
			    ")"},
	[TABLE_FINDING_RANKS] =
		{"finding_ranks",
		 "(finding_id INTEGER NOT NULL REFERENCES findings, job INTEGER, rank INTEGER)"},
	[TABLE_GAPS] = {"gaps", "(" PROCESS TIMES "kind TEXT, count INTEGER)"},
};

/* These columns are nearly in order already, so their indexes cost little. */
const char schema_ending[] =
	"CREATE INDEX calls_by_time ON calls (start_ns);"
	"CREATE INDEX operations_by_time ON operations (start_ns);"
	"CREATE INDEX operations_by_call ON operations (call_id);"
	"CREATE VIEW call_totals AS"
	" SELECT name, sum(calls) AS calls, sum(failed) AS failed, sum(total_ns) AS total_ns FROM"
	" (SELECT name, count(*) AS calls, sum(failed) AS failed, sum(duration_ns) AS total_ns"
	" FROM calls GROUP BY name"
	" UNION ALL SELECT name, count, 0, NULL FROM counted_calls) GROUP BY name;"
	"CREATE VIEW kernel_totals AS"
	" SELECT kernel_id, name, count(*) AS runs, sum(duration_ns) AS total_ns,"
	" min(duration_ns) AS min_ns, max(duration_ns) AS max_ns"
	" FROM operations JOIN kernels ON kernels.id = kernel_id GROUP BY kernel_id;"
	"PRAGMA user_version = 1;";
