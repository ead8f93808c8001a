/* The options that say how to read inputs, shared by the commands that do. */
#pragma once
#include "convert/load.h"

#include <getopt.h>

#define CLI_OPTION_CLOCK_OFFSET 0x100
#define CLI_OPTION_PID_MAPPING 0x1000
// clang-format off
#define CLI_INPUT_OPTIONS                                                     \
	{ "clock-offset", required_argument, NULL, CLI_OPTION_CLOCK_OFFSET }, \
	{ "pid-mapping", required_argument, NULL, CLI_OPTION_PID_MAPPING },   \
	{ "pid_mapping", required_argument, NULL, CLI_OPTION_PID_MAPPING }
// clang-format on

#define CLI_INPUT_HELP                                                                           \
	"An INPUT is a scheduler trace (trace.dat or text), a profile (Ascend, PyTorch Kineto\n" \
	"or XProf), a directory that holds them, or - for standard input.\n"
#define CLI_CLOCK_OFFSET_HELP                                                                     \
	"      --clock-offset NS  profile time less trace time, where the files do not give it\n" \
	"      --pid_mapping FILE container ids, from MindStudio's trace_record.py --NSpid\n"

/* Handles what cli_next_option() returned that the command itself does not. Returns an exit status.
 */
int cli_input_option(int option, char **argv, struct hb_load_options *load);

/* Takes what is left of the command line as inputs. Returns an exit status. */
int cli_input_paths(int argc, char **argv, struct hb_load_options *load);
