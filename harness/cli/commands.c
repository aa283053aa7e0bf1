#include "cli/commands.h"

#include "base/log.h"

const struct command_entry commands[COMMAND_COUNT] = {
    [COMMAND_RUN] = {"run", "measure, validate and write the scaling report (the default)", NULL,
                     "The plain command answers four questions: how the work scales, how the modes "
                     "compare, what sharing one GPU gives, and what more streams give. With any of "
                     "--modes, --ranks, --share or --streams it runs every combination instead.",
                     run_main},
    [COMMAND_MAP] = {"map", "show which GPU, CPUs and network device each rank gets, and why", NULL,
                     "Under a launcher it shows the job's own ranks.", map_main},
    [COMMAND_EXEC] =
        {"exec", "run any program on its own GPU, with the CPUs and NIC next to it",
         "-- COMMAND...",
         "Under a launcher it runs the command once for each rank. The command finds its "
         "GPU as device 0. Arguments, signals and the exit status pass through.",
         exec_main},
    [COMMAND_DOCTOR] =
        {"doctor", "say why a GPU cannot be used, and what fixes it", NULL,
         "It runs a kernel on each GPU and changes nothing. Under a launcher it covers "
         "every node. It exits 0 only if it found no error.",
         doctor_main},
};

void command_print_help(enum command command)
{
    const struct command_entry *entry = &commands[command];
    printf("Usage: [mpirun -np N] gpubench %s [options]%s%s\n\n",
           command == COMMAND_RUN ? "[run]" : entry->name, entry->operands ? " " : "",
           entry->operands ? entry->operands : "");
    if (command == COMMAND_RUN) {
        printf("Commands (each has its own --help; --version shows the version):\n");
        for (int i = 0; i < COMMAND_COUNT; i++)
            printf("  %-8s%s\n", commands[i].name, commands[i].summary);
    } else {
        print_wrapped(stdout, "", "%s: %s.", entry->name, entry->summary);
    }
    print_wrapped(stdout, "", "\n%s\n\nOptions:", entry->details);
    arguments_print_help(command, stdout);
    if (command == COMMAND_RUN)
        print_wrapped(stdout, "",
                      "\nExit status: 0 all that ran is right, 2 bad usage, 3 a wrong result, 4 a "
                      "worker crashed or hung, 5 no usable device or output.");
}
