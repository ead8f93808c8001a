#include "cli/names.h"
#include "cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Like the command line that they stand in for, these belong to the process. */
static HB_VEC(char *) expansions;

bool cli_name_has(const char *name, char letter)
{
	for (const char *at = name; (at = strchr(at, '%')) && at[1]; at += 2) {
		if (at[1] == letter)
			return true;
	}
	return false;
}

static void write_expansion(const char *name, FILE *out)
{
	for (const char *at = name; *at; at++) {
		if (*at != '%' || !at[1] || !strchr("hr%", at[1]))
			fputc(*at, out);
		else if (*++at == 'h')
			fputs(cli_host_name(), out);
		else if (*at == 'r')
			fprintf(out, "%" PRId64, cli_own_rank());
		else
			fputc('%', out);
	}
}

static int expand(const char *command, const char *name, char **out)
{
	const char *host = cli_host_name();
	char *text = NULL;
	size_t len;

	if (cli_name_has(name, 'r') && cli_own_rank() == HB_UNKNOWN)
		return cli_usage_error(command,
				       "%s: %%r needs a rank, and none of SLURM_PROCID, RANK, "
				       "OMPI_COMM_WORLD_RANK and PMI_RANK holds one; start this "
				       "with srun or mpirun, or write %%%% for a percent sign",
				       name);
	if (cli_name_has(name, 'h') && (!*host || *host == '.' || strchr(host, '/')))
		return cli_usage_error(command,
				       "%s: the host's name, '%s', cannot be part of a file's; "
				       "write a name in place of %%h",
				       name, host);

	FILE *stream = open_memstream(&text, &len);
	if (!stream)
		return cli_status_of(-ENOMEM);
	write_expansion(name, stream);
	if (fclose(stream) != 0 || HB_PUSH(&expansions, text) < 0) {
		free(text);
		return cli_status_of(-ENOMEM);
	}
	*out = text;
	return CLI_OK;
}

int cli_expand_name(const char *command, const char **name)
{
	char *expanded = NULL;
	int status = expand(command, *name, &expanded);

	if (expanded)
		*name = expanded;
	return status;
}

int cli_expand_input(const char *command, char **path)
{
	return !strchr(*path, '%') || access(*path, F_OK) == 0 ? CLI_OK
							       : expand(command, *path, path);
}
