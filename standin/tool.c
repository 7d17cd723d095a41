#include "standin/tool.h"

#include "standin/memory.h"

const struct tool *_Atomic stand_in_tool;

void tool_wait(void)
{
	if (stand_in_tool)
		stand_in_tool->wait();
}

void tool_see_kernel(const struct object *stream, const struct object *node, bool continues)
{
	if (stand_in_tool && node->node.name)
		stand_in_tool->submit(&(struct tool_work){
			WORK_KERNEL, node->node.name, node->node.blocks, node->node.threads,
			.device = context_current()->device, .stream = stream, .graph = node->owner,
			.continues = continues});
}

static enum memory_kind kind_at(CUdeviceptr address)
{
	struct block block = memory_around(address);

	if (block.size)
		return block.type == PINNED_BLOCK ? MEMORY_PINNED : MEMORY_DEVICE;
	return range_overlapping(REGISTRATION, address, 1) ? MEMORY_PINNED : MEMORY_PAGEABLE;
}

void tool_see_transfer(const struct object *stream, CUdeviceptr to, CUdeviceptr from, size_t size)
{
	struct tool_work work = {from ? WORK_COPY : WORK_MEMSET, .bytes = size,
				 .stream = stream ? stream : stream_resolve(NULL)};

	if (!stand_in_tool)
		return;
	work.from = from ? kind_at(from) : MEMORY_UNSAID;
	work.to = kind_at(to);
	work.device = context_current()->device;
	stand_in_tool->submit(&work);
	if (work.from == MEMORY_PAGEABLE || work.to == MEMORY_PAGEABLE ||
	    (!stream && from && work.from != work.to))
		stand_in_tool->wait();
}
