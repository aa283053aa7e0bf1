#include "rank/launch/job_start.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rank/launch/local.h"
#include "rank/launch/paths.h"
#include "shared/base/log.h"
#include "shared/base/output.h"
#include "shared/base/streams.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/machine/launcher.h"

enum { PATIENCE_MARGIN_SECONDS = 10 };

/* What tells mpirun to start that many ranks on this node alone, and to leave them unpinned. */
#ifdef OPEN_MPI
#define LOCAL_RANKS(count, slots)                                                                  \
    "-np", count, "--host", slots, "--oversubscribe", "--bind-to", "none"
#else
#define LOCAL_RANKS(count, slots) "-np", count
#endif

/* The mpirun of the MPI that we were built with comes before whichever is on PATH. */
static const char *find_mpirun(void)
{
    const char *chosen = getenv("GPUBENCH_MPIRUN");
    if (chosen)
        return chosen;
    return access(BUILD_MPIEXEC, X_OK) == 0 ? BUILD_MPIEXEC : "mpirun";
}

/* Told to be quiet, mpirun also keeps its own troubles to itself, and exits as a failed verdict
 * does. So it is tried first. */
static enum status try_mpirun(double seconds)
{
    struct process_result tried;
    const char *const argv[] = {find_mpirun(), LOCAL_RANKS("1", "localhost:1"), "true", NULL};
    if (process_run(argv, NULL, "", -1, seconds, &tried) != STATUS_OK ||
        (!tried.timed_out && tried.wait_status == 0))
        return STATUS_OK; /* one that is missing is reported below */
    return FAIL(STATUS_ENVIRONMENT,
                "%s cannot start a program here%s\n%s\nNext: fix that, or use --np 1.", argv[0],
                tried.timed_out ? ": it hangs" : ":", tried.output);
}

/* A rank does not inherit our descriptors, such as the /dev/fd/63 of a shell's >(...), but it can
 * open them in this process, which becomes mpirun. */
static char *option_for_ranks(const struct option_entry *entry, const char *value)
{
    static const char descriptors[] = "/dev/fd/";
    char *word = NULL;
    int length = 0;
    if (entry->kind == OPTION_PATH && text_starts(value, descriptors) &&
        !output_names_stdout(value))
        length = asprintf(&word, "--%s=/proc/%d/fd/%s", entry->name, (int)getpid(),
                          value + strlen(descriptors));
    else
        length = asprintf(&word, "--%s=%s", entry->name, value);
    return allocated(length < 0 ? NULL : word);
}

/* mpirun reads some words as its own wherever they stand, such as ":" and "--mca". So it gets a
 * user's command with a character before each word, and this variable tells the ranks. */
#define WORDS_GUARDED_VARIABLE "GPUBENCH_WORDS_GUARDED"

static void add_guarded_command(char *const *command, struct words *argv)
{
    setenv(WORDS_GUARDED_VARIABLE, "1", 1);
    words_add(argv, "+");
    for (; *command; command++) {
        char *word = NULL;
        words_add(argv, allocated(asprintf(&word, "+%s", *command) < 0 ? NULL : word));
        free(word);
    }
}

void job_restore_command(char **argv)
{
    static char separator[] = "--";
    if (!getenv(WORDS_GUARDED_VARIABLE))
        return;
    unsetenv(WORDS_GUARDED_VARIABLE);
    while (*argv && strcmp(*argv, "+") != 0)
        argv++;
    for (char **word = argv; *word; word++)
        *word = word == argv ? separator : *word + (**word == '+');
}

/* The options go as they were resolved: a --config that was a pipe cannot be read again. */
static enum status become_mpirun(const struct arguments *arguments, int ranks)
{
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 0);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 0);
    setenv("OMPI_MCA_plm_rsh_agent", "/bin/false", 0); /* it wants one, even for this node alone */
    setenv("PMIX_MCA_gds", "hash", 0); /* its store in files can hang mpirun on a full disk */
    TRY(try_mpirun(arguments->options.timeout_seconds + PATIENCE_MARGIN_SECONDS));
    setenv("OMPI_MCA_orte_execute_quiet", "1", 0); /* we explain our own exit status */
    TRY(streams_offer());

    char own[PATH_MAX], count[16], slots[32];
    program_own_path(NULL, own, sizeof own);
    TEXT_SET(count, "%d", ranks);
    TEXT_SET(slots, "localhost:%d", ranks);
    const char *fixed[] = {find_mpirun(), LOCAL_RANKS(count, slots), own,
                           commands[arguments->command].name};
    struct words argv = {0};
    for (int i = 0; i < COUNT_OF(fixed); i++)
        words_add(&argv, fixed[i]);
    for (int i = 0; option_table[i].name; i++) {
        if (!arguments->given[i] || strcmp(option_table[i].name, "config") == 0)
            continue;
        char *option = option_for_ranks(&option_table[i], arguments->given[i]);
        words_add(&argv, option);
        free(option);
    }
    if (*arguments->rest)
        add_guarded_command(arguments->rest, &argv);

    execvp(argv.items[0], argv.items);
    failure_set(
        "cannot start %d ranks: %s: %s.\nNext: install Open MPI, or set GPUBENCH_MPIRUN, or "
        "use --np 1.",
        ranks, argv.items[0], strerror(errno));
    words_free(&argv);
    return STATUS_ENVIRONMENT;
}

static enum status start_alone(struct job_start *start)
{
    const struct options *options = &start->arguments.options;
    setup_discover(options, &start->setup);
    if (start->arguments.command != COMMAND_ACCEPT) /* a node with no usable GPU gets its verdict */
        TRY(local_check_devices(options, start->setup.discovery));
    cpu_set_t allowed;
    launcher_allowed_cpus(&allowed);
    int ranks =
        local_rank_count(options, start->setup.discovery->probe.gpu_count, CPU_COUNT(&allowed));
    return ranks > 1 ? become_mpirun(&start->arguments, ranks) : STATUS_OK;
}

/* For the ranks that have no options until MPI is up. It is rank 0 that may keep it from that. */
static double typed_timeout(const struct invocation *invocation)
{
    const char *preset = option_named(invocation->command, "timeout")->preset;
    double seconds = 0;
    return parse_seconds(typed_value(invocation, "--timeout", preset), &seconds) == STATUS_OK
               ? seconds
               : 0;
}

static bool joins_job(const struct job_start *start, const struct launcher *launcher)
{
    const struct arguments *arguments = &start->arguments;
    const bool on_saved_reports = *arguments->rest && arguments->command != COMMAND_RUN;
    return launcher->name ||
           !(arguments->options.help || arguments->command == COMMAND_MAP || on_saved_reports);
}

/* Rank 0's part before MPI starts. Only it reads the options: other nodes may not have the --config
 * file. Without a launcher it may become mpirun, whose rank 0 does all this again. */
static enum status get_ready(const struct invocation *invocation, const struct launcher *launcher,
                             const struct job_stages *stages, struct job_start *start)
{
    TRY(arguments_parse(invocation->command, invocation->words, &start->arguments));
    if (start->arguments.options.help) {
        command_print_help(invocation->command);
        return STATUS_OK;
    }
    if (stages->complete) {
        TRY(stages->complete(&start->arguments));
        TRY(arguments_check(&start->arguments));
    }
    enum status status = stages->check ? stages->check(start) : STATUS_OK;
    if (status == STATUS_OK)
        status = paths_check(&start->arguments);
    if (status == STATUS_OK && !launcher->name && joins_job(start, launcher) &&
        invocation->command != COMMAND_DOCTOR)
        status = start_alone(start);
    return stages->prepare && status != STATUS_USAGE ? stages->prepare(start, status) : status;
}

static enum status start_job(const struct invocation *invocation, const struct job_stages *stages,
                             struct job_start *start)
{
    struct options *options = &start->arguments.options;
    struct cluster *cluster = &start->cluster;
    const struct launcher launcher = launcher_detect();
    if (launcher.rank == 0)
        streams_adopt();
    const enum status ready =
        launcher.rank <= 0 ? get_ready(invocation, &launcher, stages, start) : STATUS_OK;
    if (!launcher.name && (ready != STATUS_OK || !joins_job(start, &launcher)))
        return ready;

    start->joined = true;
    TRY(cluster_start(cluster, options->timeout_seconds > 0 ? options->timeout_seconds
                                                            : typed_timeout(invocation)));
    TRY(cluster_agree(cluster, ready));
    MPI_Bcast(options, sizeof *options, MPI_BYTE, 0, MPI_COMM_WORLD);
    /* Finding the devices takes two helpers, and each may use the whole timeout. */
    cluster->patience_seconds = 3 * options->timeout_seconds + PATIENCE_MARGIN_SECONDS;
    if (options->np > 0 && options->np != cluster->size && !options->topology[0])
        return FAIL(STATUS_USAGE, "--np is %d, but the launcher started %d rank%s; leave --np out",
                    options->np, cluster->size, text_plural(cluster->size));
    return cluster_agree(cluster, STATUS_OK);
}

enum status with_job(const struct invocation *invocation, enum status (*body)(struct job_start *))
{
    return with_job_stages(invocation, &(struct job_stages){.body = body}, NULL);
}

enum status with_job_stages(const struct invocation *invocation, const struct job_stages *stages,
                            void *context)
{
    struct job_start *start = allocate(1, sizeof *start);
    start->argv = invocation->argv;
    start->context = context;
    enum status status = start_job(invocation, stages, start);
    if (status == STATUS_OK && !start->arguments.options.help)
        status = stages->body(start);
    if (status != STATUS_OK && !start->explained && start->cluster.rank == 0)
        log_message("%s", failure_text());
    if (start->joined)
        status = cluster_finish(&start->cluster, status);
    setup_free(&start->setup);
    arguments_free(&start->arguments);
    free(start);
    return status;
}
