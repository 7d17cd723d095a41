/* The parts of a page's data. Each adds members to the object that is open. */
#ifndef CULENS_VIEWS_PAGE_PARTS_H
#define CULENS_VIEWS_PAGE_PARTS_H

#include "views/page/writer.h"

void page_findings(struct page *page);

/* After the findings, whose sites it marks. */
void page_memory(struct page *page);
void page_kernels(struct page *page);
void page_times(struct page *page);
void page_run(struct page *page);

#endif
