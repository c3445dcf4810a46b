/* The calls of libefa that SRD needs. They are looked up at run time, so the library is optional. */
#ifndef VERBS_LIBEFA_H
#define VERBS_LIBEFA_H

#include "config/capabilities.h"

/* Adds what only libefa tells. It leaves the capabilities of any other device as they are. */
void libefa_describe(struct ibv_context *context, struct capabilities *capabilities);

/* An SRD QP, like ibv_create_qp_ex. The device must be one that libefa_describe gave SRD. */
struct ibv_qp *libefa_create_srd(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr, uint8_t sl);

#endif
