/* Whether one site, taken by itself, keeps acquiring. */
#ifndef CULENS_CHECKS_RISE_H
#define CULENS_CHECKS_RISE_H

#include "checks/trend.h"
#include "model/holdings.h"
#include "model/path.h"

/* Who decided on an acquisition. The further from the user, the more proof is needed. */
enum voice {
	VOICE_OWN,
	VOICE_BINDING,
	VOICE_LIBRARY,
};

struct rise {
	enum voice voice;
	struct trend trend;
	const struct moment
		*end; /* Of the process; or of the context, if the rise is within one. */
	double steps; /* How many blocks it rose by; or, where one block grows, how often. */
};

/* The path is the site's, and is not empty. */
enum voice site_voice(const struct site *site, const struct path *path);

/* Quick, and false for most sites. */
bool site_may_rise(const struct site *site);

/* Over the span in which the site was acquiring, or the later part of that. */
bool site_rises(const struct holdings *holdings, const struct site *site, const struct path *path,
		struct rise *rise);

#endif
