#include "shared/base/names.h"

#include <stddef.h>

const char *const dtype_names[] = {"f32", "f64", "tf32", "f16", "bf16", "fp8", "fp8e5m2",
                                   "i8",  "u8",  "i32",  "u32", "i64",  "u64", NULL};

const char *const counter_names[] = {"ecc_uncorrected",
                                     "ecc_corrected",
                                     "nvlink_recoveries",
                                     "nvlink_errors",
                                     "pcie_replays",
                                     "nvlink_replays",
                                     [FIRST_PORT_COUNTER] = "link_downed",
                                     "link_error_recovery",
                                     "symbol_error",
                                     "port_rcv_errors",
                                     "local_link_integrity_errors",
                                     "excessive_buffer_overrun_errors",
                                     [FIRST_HW_COUNTER] = "rnr_nak_retry_err",
                                     "packet_seq_err",
                                     "implied_nak_seq_err",
                                     "local_ack_timeout_err",
                                     "rx_icrc_encapsulated",
                                     "rx_drops", /* from here on, EFA's */
                                     "retrans_timeout_events",
                                     "unresponsive_remote_events",
                                     "impaired_remote_conn_events",
                                     NULL};

const char *const software_names[] = {"driver", "cuda", "cublaslt", "nccl", "gpubench", NULL};

const char *phase_name(enum phase phase)
{
    static const char *const names[PHASE_COUNT] = {
        [PHASE_START] = "start-up",
        [PHASE_PREPARE] = "prepare",
        [PHASE_CONNECT] = "NCCL connect",
        [PHASE_TUNE] = "tuning",
        [PHASE_WARM_UP] = "warm-up",
        [PHASE_POISON] = "poisoning",
        [PHASE_MEASURE] = "measure",
        [PHASE_GAPLESS] = "measure from a graph",
        [PHASE_LATENCY] = "measure latency",
        [PHASE_ONCE] = "a single operation",
        [PHASE_VALIDATE] = "validate",
        [PHASE_OPEN_DATA] = "opening the data",
        [PHASE_LOAD_WEIGHTS] = "loading the weights",
        [PHASE_RESUME] = "loading the checkpoint",
        [PHASE_SAVE] = "saving",
        [PHASE_EVALUATE] = "evaluation",
        [PHASE_PREDICT] = "sampling",
        [PHASE_RELEASE] = "release",
        [PHASE_SHUTDOWN] = "shutdown",
    };
    return names[phase];
}
