#include "rank/options/commands.h"

#include <string.h>

#include "shared/base/text.h"

const struct command_entry commands[COMMAND_COUNT] = {
    [COMMAND_RUN] =
        {.name = "run",
         .summary = "measure, validate and write the scaling report (the default)",
         .operands = "[-- COMMAND...]",
         .details = "The plain command answers four questions: how the work scales, how the modes "
                    "compare, what sharing one GPU gives, and what more streams give. With any of "
                    "--modes, --ranks, --share or --streams it runs every combination instead. "
                    "After --, it measures your own program, and finds how many copies of it a GPU "
                    "should have. In its arguments, {rank} is the copy's number, {ranks} how many "
                    "copies' work it is to do, and {streams} the number of streams.",
         .examples =
             {{.line = "mpirun -np 4 gpubench",
               .purpose = "How does this machine scale, and which mode suits it?"},
              {.line = "gpubench -- python infer.py",
               .purpose = "How many copies of my program should share a GPU, and under MPS?"},
              {.line = "gpubench --against ../main -- build/bench",
               .purpose = "Is my program slower here than in that checkout? Exit 1 if so."},
              {.line = "gpubench --workloads matmul --dtype bf16,fp8 --modes multi",
               .purpose = "How fast are the tensor cores?"},
              {.line = "gpubench --share 2,4 --modes multi,mps --mps-thread-percentage 25,50,100",
               .purpose = "Does MPS help ranks that share a GPU, and with which setting?"},
              {.line = "mpirun -np 16 gpubench --pairs",
               .purpose = "Which GPU, node or link is slow?"},
              {.line = "gpubench --baseline old.json",
               .purpose = "Has it become slower? Exit 1 if so."}}},
    [COMMAND_MAP] = {.name = "map",
                     .summary = "show which GPU, CPUs and network device each rank gets, and why",
                     .details = "Under a launcher it shows the job's own ranks.",
                     .examples = {{.line = "gpubench map --np 8",
                                   .purpose = "Where would 8 ranks go on this node?"},
                                  {.line = "mpirun -np 16 gpubench map --json",
                                   .purpose = "Where do this job's ranks go?"}}},
    [COMMAND_EXEC] =
        {.name = "exec",
         .summary = "run any program on its own GPU, with the CPUs and NIC next to it",
         .operands = "-- COMMAND...",
         .details = "Under a launcher it runs the command once for each rank. The command finds "
                    "its GPU as device 0. Arguments, signals and the exit status pass through.",
         .examples = {{.line = "gpubench exec --np auto -- python train.py",
                       .purpose = "Run a copy on each GPU."},
                      {.line = "gpubench exec --np 4 --mps -- ./simulate",
                       .purpose = "Run 4 copies under MPS."},
                      {.line = "gpubench exec --gpus 1 --wait -- ./test",
                       .purpose = "Wait for a free GPU, and hold it while the command runs."}}},
    [COMMAND_DOCTOR] = {.name = "doctor",
                        .summary = "say why a GPU cannot be used, and what fixes it",
                        .details =
                            "It runs a kernel on each GPU and changes nothing. Under a launcher it "
                            "covers every node. It exits 0 only if it found no error.",
                        .examples = {{.line = "gpubench doctor", .purpose = "Check this node."},
                                     {.line = "mpirun -np 16 gpubench doctor",
                                      .purpose = "Check every node of a job."}}},
    [COMMAND_TRAIN] =
        {.name = "train",
         .summary = "train GPT-2 with data parallelism",
         .details =
             "Reports the loss at every step, tokens/s, and where a step's time goes. To compare "
             "modes and rank counts on generated tokens, use: gpubench run --workloads train",
         .examples = {{.line = "gpubench train --data book.txt --model tiny",
                       .purpose = "Train a small model."},
                      {.line = "mpirun -np 8 gpubench train --data tokens.bin --checkpoint ck",
                       .purpose = "Train on 8 GPUs, and save as it goes."},
                      {.line =
                           "mpirun -np 8 gpubench train --data tokens.bin --checkpoint ck --resume",
                       .purpose = "Go on from the last checkpoint."}}},
    [COMMAND_COMPARE] =
        {.name = "compare",
         .summary = "say whether a run is slower than its baselines",
         .operands = "BASELINE... CURRENT",
         .details = "A baseline is a report or a folder of them; three or more measure the noise "
                    "between runs. A result is slower if it is beyond the threshold and noise "
                    "cannot explain it. It exits 1 if a result is slower, missing or wrong, and 2 "
                    "if the reports cannot be read or compared.",
         .on_files = true,
         .examples = {{.line = "gpubench compare old.json new.json",
                       .purpose = "Is the new run slower?"},
                      {.line = "gpubench compare baselines/ new.json -o summary.md",
                       .purpose = "The same against a folder of earlier runs, as Markdown."}}},
    [COMMAND_ACCEPT] =
        {.name = "accept",
         .summary = "test a cluster, and pass or fail each node",
         .operands = "[REPORT...]",
         .details = "Start one rank for each GPU. Given saved reports or a folder of them, it "
                    "merges and judges those instead, and -o names a file for the verdict. It "
                    "exits 0 only if every node passed; otherwise 3 for a wrong result, 4 for a "
                    "crash or hang, 5 if no node has a usable GPU, and else 1.",
         .examples = {{.line = "gpubench accept", .purpose = "Pass or fail this node."},
                      {.line = "mpirun -np 64 gpubench accept --burn 30m --failed-nodes bad.txt",
                       .purpose = "Test and burn in a cluster, and list the nodes that fail."},
                      {.line = "gpubench accept node-reports/", .purpose = "Judge saved reports."},
                      {.line =
                           "gpubench accept first.json retest.json --repaired gpu7 -o verdict.html",
                       .purpose = "Merge a re-test after a repair, and make a page to sign."}}},
    [COMMAND_REPORT] =
        {.name = "report",
         .summary = "turn saved reports into HTML, Markdown, CSV, JUnit or Prometheus text",
         .operands = "FILE...",
         .details = "A folder stands for the reports in it. The HTML is one file that needs no "
                    "network; it shows the newest report, and trends over all. Reports of accept "
                    "from several nights are shown as each node's history. It exits 0 whatever the "
                    "reports' verdicts are.",
         .on_files = true,
         .examples = {{.line = "gpubench report results/ -o page.html",
                       .purpose = "Chart the newest report, and the trends over all."},
                      {.line = "gpubench report run.json",
                       .purpose = "Print its tables and conclusions again."},
                      {.line = "gpubench report nightly/ -o history.html",
                       .purpose = "How has each node done, night by night? Is one drifting down?"},
                      {.line = "gpubench report delivery/ --node gpu7 -o gpu7.html",
                       .purpose = "Make a sheet of evidence for that node's vendor."}}},
    [COMMAND_IMPORT] =
        {.name = "import",
         .summary = "turn results of nccl-tests, Google Benchmark or nvbench into a report",
         .operands = "FILE|FOLDER...",
         .details = "It reads nccl-tests' logs and -J files, or the JSON of Google Benchmark or "
                    "nvbench, and needs no GPU and no MPI job. A folder stands for all files in "
                    "and below it, and - for standard input. Whatever cannot be used is named. "
                    "accept, compare and report then work on the report. The exit status is 0 if a "
                    "report was written, even if some of its runs failed.",
         .on_files = true,
         .examples = {{.line = "gpubench import logs/ -o report.json",
                       .purpose = "Read a folder of nccl-tests logs."},
                      {.line = "gpubench import old.log --workload allreduce -o report.json",
                       .purpose = "Read a log that does not name its collective."},
                      {.line = "gpubench import bench.json --label commit=3f2a -o new.json",
                       .purpose = "Read a benchmark's JSON, for compare."}}},
};

const char *typed_value(const struct invocation *invocation, const char *flag,
                        const char *otherwise)
{
    const size_t length = strlen(flag);
    const char *text = otherwise;
    for (char **word = invocation->words; *word && strcmp(*word, "--") != 0; word++) {
        if (text_starts(*word, flag) && (*word)[length] == '=')
            text = *word + length + 1;
        else if (strcmp(*word, flag) == 0 && word[1])
            text = word[1];
    }
    return text;
}
