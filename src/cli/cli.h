#pragma once

// Runs a command line. Returns the exit status: 0, 1 for a failure, 2 for a usage error.
int cli_main(int argc, char **argv);
