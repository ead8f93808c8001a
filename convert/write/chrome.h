/* Writes a job as Chrome's trace JSON, in the form that Perfetto and MindStudio Insight both take.
 */
#pragma once
#include "convert/write/writers.h"

hb_write_fn hb_chrome_write;
