#include "cli/inputs.h"
#include "cli/cli.h"
#include "cli/names.h"

int cli_input_option(int option, char **argv, struct hb_load_options *load)
{
	if (option == CLI_OPTION_PID_MAPPING) {
		load->pid_mapping_path = optarg;
		return *optarg ? CLI_OK
			       : cli_usage_error(argv[0], "--pid_mapping needs a file name");
	}
	if (option != CLI_OPTION_CLOCK_OFFSET)
		return CLI_USAGE;
	if (!hb_parse_integer(hb_str_of(optarg), &load->clock_offset_ns) ||
	    load->clock_offset_ns < -HB_MAX_TIME_NS / 2 || load->clock_offset_ns > HB_MAX_TIME_NS)
		return cli_usage_error(argv[0], "--clock-offset takes whole nanoseconds, not '%s'",
				       optarg);
	return CLI_OK;
}

int cli_input_paths(int argc, char **argv, struct hb_load_options *load)
{
	if (optind == argc)
		return cli_usage_error(argv[0], "%s needs a trace, a profile or both", argv[0]);
	for (int i = optind; i < argc; i++) {
		int status = cli_expand_input(argv[0], &argv[i]);

		if (status != CLI_OK)
			return status;
	}
	load->paths = argv + optind;
	load->nr_paths = (size_t)(argc - optind);
	return CLI_OK;
}
