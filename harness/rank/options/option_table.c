#include "pure/report/tests.h"
#include "rank/options/arguments.h"
#include "rank/plan/plan.h"

#define RUN (1U << COMMAND_RUN)
#define MAP (1U << COMMAND_MAP)
#define EXEC (1U << COMMAND_EXEC)
#define DOCTOR (1U << COMMAND_DOCTOR)
#define TRAIN (1U << COMMAND_TRAIN)
#define COMPARE (1U << COMMAND_COMPARE)
#define ACCEPT (1U << COMMAND_ACCEPT)
#define REPORT (1U << COMMAND_REPORT)
#define JOBS (RUN | TRAIN | ACCEPT) /* they start workers */
#define PLACES (JOBS | MAP | EXEC)
#define HEADING(title)                                                                             \
    {                                                                                              \
        .name = (title), .kind = OPTION_HEADING                                                    \
    }
#define FIELD(name) offsetof(struct options, name)

const struct option_entry option_table[] = {
    HEADING("What to measure"),
    {"workloads", RUN, OPTION_WORDS, FIELD(workloads), "LIST",
     "what to measure (default: vecadd, matmul and allreduce)", .find_words = workload_names},
    {"variants", RUN, OPTION_WORDS, FIELD(variants), "LIST",
     "kinds of matmul, copy and launch (default: all but naive)", .find_words = variant_names},
    {"dtype", RUN, OPTION_WORDS, FIELD(dtypes), "LIST",
     "element types of matmul and the collectives (default: f32; the plain command adds a bf16 "
     "matmul on GPUs)",
     .words = dtype_names},
    {"size", RUN, OPTION_SIZES, FIELD(sizes), "LIST",
     "bytes in each buffer; 8..128M doubles from one to the other, and 8..128Mx4 takes steps of "
     "four; K M G and KiB MiB GiB are binary, KB MB GB decimal (default: one that fills the device "
     "and a small one)"},
    {"shape", RUN, OPTION_SHAPES, FIELD(shapes), "LIST",
     "matmul's sizes, N or MxNxK (default: as for --size)"},
    {"device-memory-limit", RUN, OPTION_MEMORY_LIMIT, FIELD(memory_limit), "LIMIT",
     "a fraction of the GPU, a size, or 0 for none; ranks that share a GPU divide it, and a vecadd "
     "or matmul that is larger spills to the host",
     "0.8", .limit = 64 * KIB},

    HEADING("Rank counts, modes and sharing"),
    {"ranks", RUN, OPTION_COUNTS, FIELD(ranks), "LIST", "rank counts (default: 1, 2, 4 ... all)",
     .limit = LANES_MAX},
    {"scaling", RUN, OPTION_WORD, FIELD(scaling), "HOW",
     "weak gives every rank the size; strong divides it among them", "weak", scaling_names},
    {"modes", RUN, OPTION_WORDS, FIELD(modes), "LIST",
     "a process for each rank, one for each node, or a process for each under MPS",
     .words = mode_names},
    {"share", RUN, OPTION_COUNTS, FIELD(share), "LIST",
     "numbers of ranks to pack on the first GPU, however many the job has", .limit = 48},
    {"streams", RUN, OPTION_COUNTS, FIELD(streams), "LIST", "streams for each rank",
     .limit = STREAMS_MAX},

    HEADING("Leasing GPUs"),
    {"gpus", EXEC, OPTION_COUNT, FIELD(leased_gpus), "N",
     "lease the N best free GPUs for as long as the command runs", .limit = GPUS_MAX},
    {"min-free-memory", EXEC, OPTION_BYTES, FIELD(min_free_bytes), "SIZE",
     "lease only GPUs with this much free", .limit = MIB},
    {"wait", EXEC, OPTION_FLAG, FIELD(wait), "", "queue for the lease instead of failing"},

    HEADING("MPS"),
    {"mps", EXEC, OPTION_FLAG, FIELD(mps), "", "run the copies under a private MPS daemon"},
    {"mps-thread-percentage", EXEC, OPTION_COUNT, FIELD(client_thread_percentage), "N",
     "share of a GPU that each MPS client may use", .limit = 100},
    {"mps-thread-percentage", RUN, OPTION_COUNTS, FIELD(mps_thread_percentages), "LIST",
     "share of a GPU that each MPS client may use; a list sweeps", .limit = 100},
    {"mps-memory-limit", RUN | EXEC, OPTION_BYTES, FIELD(mps_memory_bytes), "SIZE",
     "GPU memory that each MPS client may use", .limit = MIB},

    HEADING("Collectives"),
    {"transport", RUN, OPTION_WORD, FIELD(transport), "NAME",
     "for collectives; auto is nccl where every rank has its own GPU, else mpi", "auto",
     transport_names},
    {"op", RUN, OPTION_WORDS, FIELD(collective.ops), "LIST",
     "for collectives that reduce (default: sum)", .words = reduction_names},
    {"placement", RUN, OPTION_WORDS, FIELD(collective.placements), "LIST",
     "whether a collective writes over its input (default: out-of-place)",
     .words = placement_names},
    {"root", RUN, OPTION_INDEX, FIELD(collective.root), "RANK",
     "for broadcast, reduce, gather and scatter (default: 0)", .limit = LANES_MAX - 1},
    {"graph", RUN, OPTION_FLAG, FIELD(collective.graph), "",
     "replay collectives from a CUDA graph"},
    {"register", RUN, OPTION_WORD, FIELD(collective.registration), "HOW",
     "register the collectives' buffers with NCCL (default: none)", .words = registration_names},
    {"pairs", RUN, OPTION_FLAG, FIELD(collective.pairs), "",
     "find who is slow: run the collective in every pair of nodes, or on one node, of GPUs; exit 1 "
     "if that names a culprit"},
    {"groups", RUN, OPTION_WORDS, FIELD(collective.groups), "LIST",
     "the same in these groups, which run at once", .words = grouping_names},
    {"pair-rounds", RUN, OPTION_COUNT, FIELD(collective.pair_rounds), "N",
     "sample this many rounds of pairs (default: all, or 8 beyond 64 nodes or GPUs)",
     .limit = PLAN_MAX},

#include "rank/options/accept.def"
#include "rank/options/train.def"

    HEADING("Where it runs"),
    {"np", JOBS | MAP, OPTION_COUNT_OR_AUTO, FIELD(np), "N",
     "ranks to start without a launcher; auto is one for each visible GPU, or up to 4 on the CPU",
     .limit = 4096},
    {"np", EXEC, OPTION_COUNT_OR_AUTO, FIELD(np), "N",
     "copies to start without a launcher; auto is one for each GPU (default: 1)", .limit = 4096},
    {"backend", ACCEPT, OPTION_WORD, FIELD(backend), "NAME",
     "auto is cuda; the CPU is tested only when it is named", "auto", backend_names},
    {"backend", PLACES & ~ACCEPT, OPTION_WORD, FIELD(backend), "NAME",
     "auto takes the CPU only where no node has an NVIDIA GPU", "auto", backend_names},
    {"devices", PLACES | DOCTOR, OPTION_DEVICES, FIELD(devices), "LIST",
     "GPUs to use, as indices, ranges or UUIDs; wins over CUDA_VISIBLE_DEVICES"},
    {"gpus-per-rank", PLACES, OPTION_COUNT, FIELD(gpus_per_rank), "N",
     "GPUs that each MPI rank drives, a thread for each", "1", .limit = GPUS_MAX},
    {"rotate", EXEC, OPTION_FLAG, FIELD(rotate), "", "keep the other GPUs visible, after its own"},
    {"threads", JOBS | MAP, OPTION_COUNT, FIELD(threads), "N",
     "threads for each rank on the CPU backend (default: fill the cores)", .limit = CPU_SETSIZE},
    {"bind", PLACES, OPTION_WORD, FIELD(binding), "HOW",
     "auto gives each rank the CPUs next to its GPU; none leaves them as they are", "auto",
     binding_names},
    {"topology", MAP, OPTION_PATH, FIELD(topology), "FILE",
     "plan for a machine saved with 'lstopo FILE.xml'"},

    HEADING("Time"),
    {"time", RUN, OPTION_SECONDS, FIELD(seconds_per_result), "SECONDS",
     "measuring time for each result; under 0.6, modes and streams get no verdict", "0.6"},
    {"settle", RUN, OPTION_PERCENT, FIELD(settle_percent), "PERCENT",
     "use less than --time once three samples in a row are this close; 0 never does", "1"},
    {"max-time", EXEC, OPTION_SECONDS, FIELD(max_seconds), "TIME",
     "end the command after this long, as in 90s or 8h, and exit 4"},
    {"timeout", PLACES, OPTION_SECONDS, FIELD(timeout_seconds), "SECONDS",
     "how long without progress counts as a hang", "60"},
    {"timeout", DOCTOR, OPTION_SECONDS, FIELD(timeout_seconds), "SECONDS",
     "how long the driver may take to answer", "20"},

#include "rank/options/compare.def"
    {"output", JOBS, OPTION_PATH, FIELD(output), "FILE",
     "the JSON report; - is standard output (default: a new file under results/)", .letter = 'o'},
    {"config", JOBS | COMPARE, OPTION_PATH, FIELD(config), "FILE",
     "a JSON object of these options"},
    {"json", MAP | DOCTOR, OPTION_FLAG, FIELD(json), "", "print JSON"},
    {"help", ~0U, OPTION_FLAG, FIELD(help), "", "show this", .letter = 'h'},
    {0},
};

_Static_assert(COUNT_OF(option_table) <= OPTIONS_MAX, "struct arguments has room for each");
