#pragma once

/* From now on, work that takes over a second shows a line on stderr, if that is a terminal. */
void cli_show_progress(void);
