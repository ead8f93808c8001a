/* Getting at tracefs without changing anybody's mounts. */
#pragma once
#include "capture/host.h"
#include "core/error.h"

/*
 * Returns a descriptor of the top directory of a tracefs in which we may make instances, or a
 * negative errno with what the user must do in @err.
 */
int hb_tracefs_open(struct hb_host *host, struct hb_error *err);
