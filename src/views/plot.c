#include "views/plot.h"

#include "base/real.h"

#define COLUMNS 64
#define ROWS 8
#define MARGIN 11

static const char marks[SERIES] = {
	[SERIES_TOTAL] = '.', [SERIES_ALLOCATED] = '+', [SERIES_TENSORS] = '#'};

/* The highest of each series in that span of the timeline. */
static struct reading highest_between(const struct timeline *timeline, double from_ns, double to_ns)
{
	size_t first = real_to_whole(from_ns / (double)timeline->slice_ns);
	size_t last = real_to_whole(to_ns / (double)timeline->slice_ns);
	struct reading highest = last >= timeline->count ? timeline->latest : (struct reading){0};

	for (size_t i = first; i <= last && i < timeline->count; i++)
		for (int series = 0; series < SERIES; series++)
			highest.of[series] =
				MOST(highest.of[series], timeline->slices[i].of[series]);
	return highest;
}

static void label(struct text *out, double bytes, char axis)
{
	struct text size = {0};

	if (bytes >= 0)
		text_rough_size(&size, bytes);
	text_format(out, "%*s %c", MARGIN, text_string(&size), axis);
	text_free(&size);
}

static void draw_row(struct text *out, const struct reading columns[COLUMNS], double level,
		     const char *const names[SERIES])
{
	for (int column = 0; column < COLUMNS; column++) {
		char mark = ' ';

		for (int series = 0; series < SERIES; series++)
			if (names[series] && (double)columns[column].of[series] >= level)
				mark = marks[series];
		text_char(out, mark);
	}
	while (out->bytes[out->length - 1] == ' ')
		out->length--;
	text_char(out, '\n');
}

void plot_timeline(struct text *out, const struct timeline *timeline, uint64_t end_ns,
		   const char *const names[SERIES])
{
	double span = (double)(end_ns - LEAST(timeline->start_ns, end_ns)), top = 0;
	struct reading columns[COLUMNS] = {0};
	struct text time = {0};

	for (int column = 0; timeline->count && column < COLUMNS; column++) {
		columns[column] = highest_between(timeline, span * column / COLUMNS,
						  span * (column + 1) / COLUMNS);
		for (int series = 0; series < SERIES; series++)
			top = MOST(top, names[series] ? (double)columns[column].of[series] : 0);
	}
	if (top == 0)
		return;
	for (int row = ROWS; row > 0; row--) {
		label(out, row % (ROWS / 2) ? -1 : top * row / ROWS, '|');
		draw_row(out, columns, top * (row - 0.5) / ROWS, names);
	}
	label(out, 0, '+');
	for (int column = 0; column < COLUMNS; column++)
		text_char(out, '-');
	text_duration(&time, timeline->start_ns);
	text_format(out, "\n%*s%-*s", MARGIN + 2, "", COLUMNS / 2, text_string(&time));
	time.length = 0;
	text_duration(&time, end_ns);
	text_format(out, "%*s\n%*s", COLUMNS / 2, text_string(&time), MARGIN, "");
	for (int series = SERIES; series--;)
		if (names[series])
			text_format(out, "  %c %s", marks[series], names[series]);
	text_char(out, '\n');
	text_free(&time);
}
