/* The subcommands. Each takes the arguments after its own name, with the program's in argv[0], and
 * returns the exit status. */
#pragma once

int command_trace(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_where(int argc, char **argv);
int command_record(int argc, char **argv);
int command_top(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_list(int argc, char **argv);
int command_doctor(int argc, char **argv);
