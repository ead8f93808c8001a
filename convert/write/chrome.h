/* Writes a job as Chrome's trace JSON, in a form that Perfetto and Insight both take. */
#pragma once
#include "convert/write/writers.h"

hb_write_fn hb_chrome_write;
