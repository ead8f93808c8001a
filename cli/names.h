/* File names that differ from host to host or from rank to rank: %h, %r and %%. */
#pragma once
#include "cli/launcher.h"

/* Whether @name holds the pattern %@letter. */
bool cli_name_has(const char *name, char letter);

/*
 * Replaces *@name by its expansion, which lasts until the process ends. A '%' before any other
 * character stays. Returns an exit status.
 */
int cli_expand_name(const char *command, const char **name);

/* The same for an input, unless a file has that very name. */
int cli_expand_input(const char *command, char **path);
