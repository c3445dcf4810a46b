/* The table of QP transports, and what each can do. */
#ifndef CONFIG_TRANSPORTS_H
#define CONFIG_TRANSPORTS_H

#include "util/base.h"

#include <infiniband/verbs.h>

/* These numbers cross the wire: add to the end only. */
enum transport {
    TRANSPORT_RC,
    TRANSPORT_UC,
    TRANSPORT_UD,
    TRANSPORT_XRC,
    TRANSPORT_DC,
    TRANSPORT_SRD,
    TRANSPORT_COUNT
};

struct transport_traits {
    const char *title; /* as messages spell it */
    enum ibv_qp_type qp_type;
    bool is_reliable; /* acknowledged, so a completion proves arrival, and a missing receive causes RNR */
    bool is_datagram; /* addressed in each WR, one MTU at most, and received behind a GRH */
    bool has_write, has_read, has_atomics;
    bool is_unordered; /* messages arrive and complete in any order, and the device chooses its own timers and
                          MTU */
    bool needs_ah;     /* each WR carries an address handle */
    bool has_target_qp;  /* a second QP takes what arrives, through an SRQ: an XRC receive QP or a DCT */
    bool needs_extended; /* its provider takes its WRs only through ibv_wr_* */
};

extern const struct transport_traits transports[TRANSPORT_COUNT];
extern const char *const transport_names[TRANSPORT_COUNT + 1];

#endif
