/* convert on several hosts: each is loaded once to be placed in time, and again to be drawn. */
#pragma once
#include "convert/hosts.h"
#include "convert/write/cut_request.h"

/* Writes one Perfetto file, and says how well its hosts line up. */
int cli_convert_hosts(const struct hb_hosts *hosts, const struct hb_cut_request *request,
		      const char *path, struct hb_warnings *warnings, struct hb_error *err);
