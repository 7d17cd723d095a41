#include "checks/breaches.h"

#include "checks/incidents.h"

#define MOST_NUMBERS 6

/* Each # in the pattern is the next number, and each @ the axis. */
#define SAY(out, refused, pattern, ...)                                                            \
	say(out, (refused)->breach.axis, pattern, (const uint64_t[MOST_NUMBERS]){__VA_ARGS__})

static void say(struct text *out, uint32_t axis, const char *pattern, const uint64_t *numbers)
{
	for (; *pattern; pattern++)
		if (*pattern == '#')
			text_grouped(out, *numbers++);
		else
			text_char(out, *pattern == '@' ? "xyz"[axis] : *pattern);
}

static uint64_t pieces_of(uint64_t whole, uint64_t piece)
{
	return whole / piece + (whole % piece != 0);
}

static bool is_negative(uint64_t dimension)
{
	return dimension > INT32_MAX && dimension <= UINT32_MAX;
}

static void advise_on_sign(struct finding *finding, const struct refused_launch *refused)
{
	SAY(&finding->advice, refused, "as an int that is -#: check how it is computed",
	    (1ULL << 32) - refused->breach.asked);
}

static void advise_fewer_threads(struct text *out, const struct refused_launch *refused)
{
	const struct launch_limits *limits = &refused->limits;
	uint64_t most = limits->kernel_threads ? limits->kernel_threads : limits->threads, all;

	SAY(out, refused, "launch at most # threads in a block", most);
	if (!__builtin_mul_overflow(refused->breach.asked, axes_product(refused->request.grid),
				    &all))
		SAY(out, refused, ": # blocks of # have as many in all", pieces_of(all, most),
		    most);
}

static void empty_grid(struct finding *finding, const struct refused_launch *refused)
{
	SAY(&finding->message, refused, "grid.@ is 0, and must be at least 1", 0);
	text_add(&finding->advice, "round the number of blocks up, as (n + block - 1) / block, "
				   "and skip the launch where n is 0");
}

static void empty_block(struct finding *finding, const struct refused_launch *refused)
{
	SAY(&finding->message, refused, "block.@ is 0, and must be at least 1", 0);
	text_add(&finding->advice,
		 "give a dimension that is not used as 1, and skip a launch that has no work");
}

static void empty_cluster(struct finding *finding, const struct refused_launch *refused)
{
	SAY(&finding->message, refused, "cluster.@ is 0, and must be at least 1", 0);
	text_add(&finding->advice,
		 "set all three of clusterDim, with 1 for those that are not used");
}

static void grid(struct finding *finding, const struct refused_launch *refused)
{
	const struct breach *breach = &refused->breach;
	uint64_t pieces = pieces_of(breach->asked, breach->allowed);

	SAY(&finding->message, refused, "grid.@ is #, over the limit of #", breach->asked,
	    breach->allowed);
	if (is_negative(breach->asked))
		advise_on_sign(finding, refused);
	else if (stack_is_frameworks(finding->incident->at.actor.stack))
		SAY(&finding->advice, refused,
		    "a size of the input, such as its batch or its heads, sets grid.@: "
		    "split the input along that into # pieces",
		    pieces);
	else
		SAY(&finding->advice, refused,
		    "put this dimension in grid.x, which goes to #, or split it over # launches",
		    refused->limits.grid[0], pieces);
}

static void block(struct finding *finding, const struct refused_launch *refused)
{
	SAY(&finding->message, refused, "block.@ is #, over the limit of #", refused->breach.asked,
	    refused->breach.allowed);
	SAY(&finding->advice, refused, "put this dimension in block.x, which goes to #",
	    refused->limits.block[0]);
}

static void threads(struct finding *finding, const struct refused_launch *refused)
{
	const uint64_t *size = refused->request.block;

	text_add(&finding->message, "a block has ");
	if (size[1] > 1 || size[2] > 1)
		SAY(&finding->message, refused, size[2] > 1 ? "# x # x # = " : "# x # = ", size[0],
		    size[1], size[2]);
	SAY(&finding->message, refused, "# threads, over the limit of #", refused->breach.asked,
	    refused->breach.allowed);
	if (is_negative(refused->breach.asked))
		advise_on_sign(finding, refused);
	else
		advise_fewer_threads(&finding->advice, refused);
}

static void registers(struct finding *finding, const struct refused_launch *refused)
{
	uint64_t each = refused->limits.registers, count = refused->breach.asked;
	uint64_t most = refused->limits.block_registers, whole = ROUND_UP(count, THREAD_STEP);

	text_add(&finding->message, "registers x threads is ");
	if (each * count <= most) {
		SAY(&finding->message, refused, "# x #, which the GPU rounds up to ", each, count);
		each = ROUND_UP(each, REGISTER_STEP);
		count = whole;
	}
	SAY(&finding->message, refused, "# x # = # > #", each, count, each * count, most);
	advise_fewer_threads(&finding->advice, refused);
	text_format(&finding->advice,
		    "\nor declare it __launch_bounds__(%lu), which holds a thread to %lu registers",
		    refused->breach.asked, most / whole / REGISTER_STEP * REGISTER_STEP);
	finding_figure(finding, "registers_per_thread", refused->limits.registers);
	finding_figure(finding, "registers_per_block", most);
}

static void bounds(struct finding *finding, const struct refused_launch *refused)
{
	SAY(&finding->message, refused, "a block has # threads, over its __launch_bounds__ of #",
	    refused->breach.asked, refused->breach.allowed);
	advise_fewer_threads(&finding->advice, refused);
	text_format(&finding->advice, "\nor declare it __launch_bounds__(%lu)",
		    refused->breach.asked);
}

static void opt_in(struct finding *finding, const struct refused_launch *refused)
{
	const struct launch_limits *limits = &refused->limits;

	SAY(&finding->message, refused,
	    "# bytes of dynamic shared memory are over the # that it may have until it opts in to more",
	    refused->breach.asked, refused->breach.allowed);
	text_format(&finding->advice,
		    "first call cudaFuncSetAttribute(kernel, "
		    "cudaFuncAttributeMaxDynamicSharedMemorySize, %lu)",
		    refused->breach.asked);
	if (limits->opted_in_shared > limits->static_shared)
		SAY(&finding->advice, refused, "; this GPU allows it #",
		    limits->opted_in_shared - limits->static_shared);
	finding_figure(finding, "static_shared_bytes", limits->static_shared);
}

static void shared(struct finding *finding, const struct refused_launch *refused)
{
	const struct launch_limits *limits = &refused->limits;

	if (limits->static_shared)
		SAY(&finding->message, refused, "# dynamic + # static = ", refused->breach.asked,
		    limits->static_shared);
	SAY(&finding->message, refused,
	    "# bytes of shared memory are over the # that a block can opt in to on this GPU",
	    refused->breach.asked + limits->static_shared, limits->opted_in_shared);
	if (is_negative(refused->breach.asked))
		advise_on_sign(finding, refused);
	else
		SAY(&finding->advice, refused,
		    "use smaller tiles or fewer stages: # bytes of dynamic shared memory would fit",
		    refused->breach.allowed);
	finding_figure(finding, "static_shared_bytes", limits->static_shared);
}

static void no_clusters(struct finding *finding, const struct refused_launch *refused)
{
	SAY(&finding->message, refused, "clusters need sm_90 or later, and this GPU is sm_##",
	    refused->limits.major, refused->limits.minor);
	text_add(&finding->advice, "launch it without a cluster on this GPU");
}

static void cluster_shape(struct finding *finding, const struct refused_launch *refused)
{
	const uint64_t *required = refused->limits.required_cluster;

	SAY(&finding->message, refused, "cluster.@ is #, and the kernel requires #",
	    refused->breach.asked, refused->breach.allowed);
	SAY(&finding->advice, refused,
	    "launch it with the # x # x # of its __cluster_dims__, or leave the attribute out",
	    required[0], required[1], required[2]);
}

static void cluster_grid(struct finding *finding, const struct refused_launch *refused)
{
	const struct breach *breach = &refused->breach;

	SAY(&finding->message, refused, "grid.@ is #, which is no multiple of its cluster's #",
	    breach->asked, breach->allowed);
	SAY(&finding->advice, refused, "round grid.@ up to #: it counts blocks, not clusters",
	    ROUND_UP(breach->asked, breach->allowed));
}

static void cluster_size(struct finding *finding, const struct refused_launch *refused)
{
	SAY(&finding->message, refused, "a cluster has # blocks, over the limit of #",
	    refused->breach.asked, refused->breach.allowed);
	SAY(&finding->advice, refused, "launch at most # blocks in a cluster",
	    refused->breach.allowed);
	if (!refused->limits.large_clusters && refused->breach.allowed == PORTABLE_CLUSTER)
		text_add(&finding->advice, "; some GPUs take more once the kernel has "
					   "cudaFuncAttributeNonPortableClusterSizeAllowed");
}

static void cooperative(struct finding *finding, const struct refused_launch *refused)
{
	const struct launch_limits *limits = &refused->limits;

	SAY(&finding->message, refused,
	    "a cooperative launch needs all # blocks on the GPU at once, "
	    "and # multiprocessors x # blocks = # fit",
	    refused->breach.asked, limits->processors, limits->resident_blocks,
	    refused->breach.allowed);
	SAY(&finding->advice, refused,
	    "launch at most # blocks and have each loop over its work; "
	    "on another GPU, ask cudaOccupancyMaxActiveBlocksPerMultiprocessor",
	    refused->breach.allowed);
	finding_figure(finding, "multiprocessors", limits->processors);
}

static void describe_target(struct text *out, uint32_t target)
{
	char letter = (char)(target >> TARGET_LETTER_SHIFT);

	text_format(out, target & TARGET_IS_PTX ? "PTX for compute_%u" : "sm_%u", (uint16_t)target);
	if (letter >= 'a' && letter <= 'z')
		text_char(out, letter);
}

static void no_image(struct finding *finding, const struct refused_launch *refused)
{
	const struct launch_limits *limits = &refused->limits;
	uint64_t sm = limits->major * 10 + limits->minor;
	struct text *out = &finding->message;

	text_add(out, "it has no image for this GPU");
	if (sm)
		text_format(out, ", which is sm_%lu", sm);
	for (uint32_t i = 0; i < limits->target_count; i++) {
		text_add(out, !i			     ? "; it has only "
			      : i + 1 < limits->target_count ? ", "
							     : " and ");
		describe_target(out, limits->targets[i]);
	}
	if (stack_is_frameworks(finding->incident->at.actor.stack))
		text_add(&finding->advice, "install a build that supports this GPU, or ");
	if (sm)
		text_format(&finding->advice,
			    "compile it with -gencode arch=compute_%lu,code=sm_%lu", sm, sm);
	else
		text_add(&finding->advice, "compile it with -arch=native");
	if (sm)
		finding_figure(finding, "sm", sm);
}

static void (*const describers[BREACHES])(struct finding *, const struct refused_launch *) = {
	[BREACH_EMPTY_GRID] = empty_grid,
	[BREACH_EMPTY_BLOCK] = empty_block,
	[BREACH_EMPTY_CLUSTER] = empty_cluster,
	[BREACH_GRID] = grid,
	[BREACH_BLOCK] = block,
	[BREACH_THREADS] = threads,
	[BREACH_REGISTERS] = registers,
	[BREACH_BOUNDS] = bounds,
	[BREACH_OPT_IN] = opt_in,
	[BREACH_SHARED] = shared,
	[BREACH_NO_CLUSTERS] = no_clusters,
	[BREACH_CLUSTER_SHAPE] = cluster_shape,
	[BREACH_CLUSTER_GRID] = cluster_grid,
	[BREACH_CLUSTER_SIZE] = cluster_size,
	[BREACH_COOPERATIVE] = cooperative,
	[BREACH_NO_IMAGE] = no_image,
};

static void describe_request(struct finding *finding, const struct launch_request *request)
{
	struct text *out = &finding_mention(finding, "launch", NULL, finding->actor)->detail;

	text_format(out, "grid (%lu, %lu, %lu), block (%lu, %lu, %lu)", request->grid[0],
		    request->grid[1], request->grid[2], request->block[0], request->block[1],
		    request->block[2]);
	if (axes_product(request->cluster))
		text_format(out, ", cluster (%lu, %lu, %lu)", request->cluster[0],
			    request->cluster[1], request->cluster[2]);
	if (request->shared) {
		text_add(out, ", ");
		text_count(out, request->shared, "byte", "bytes");
		text_add(out, " of dynamic shared memory");
	}
}

void describe_breach(struct finding *finding, const struct refused_launch *refused)
{
	if (refused->breach.kind != BREACH_NO_IMAGE) {
		finding_figure(finding, "asked", refused->breach.asked);
		finding_figure(finding, "limit", refused->breach.allowed);
		if (refused->request.kind == REQUEST_LAUNCH)
			describe_request(finding, &refused->request);
	}
	describers[refused->breach.kind](finding, refused);
}
