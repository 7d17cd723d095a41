#include "agent/fleeting.h"

#define MOST_DOUBLINGS 22

static void start_window(struct fleeting *fleeting)
{
	fleeting->last_floor = fleeting->floor;
	fleeting->floor = fleeting->live;
	fleeting->created = 0;
}

void fleeting_note_recorded(struct fleeting *fleeting, uint64_t descriptor)
{
	/* Another thread may have destroyed one that was at this address. */
	uint64_t *stale = fleeting_find(fleeting, descriptor);

	if (fleeting->is_counting && fleeting->count == FLEETING_SLOTS) {
		fleeting->doublings = LEAST(fleeting->doublings + 2, MOST_DOUBLINGS);
		fleeting->count = 0;
	} else if (stale) {
		fleeting_remove(fleeting, stale);
	}
	if (fleeting->is_counting) {
		fleeting->is_counting = fleeting->has_floor = false;
		start_window(fleeting);
	}
	fleeting->floor = LEAST(fleeting->floor, fleeting->live);
	fleeting->live++;
	if (++fleeting->created < (uint32_t)FLEETING_FIRST_WINDOW << fleeting->doublings)
		return;
	fleeting->is_counting = fleeting->has_floor && fleeting->floor <= fleeting->last_floor;
	fleeting->has_floor = true;
	start_window(fleeting);
}
