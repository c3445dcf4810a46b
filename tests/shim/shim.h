/* What the parts of libshim.so share. README.md has its settings. */
#ifndef SHIM_H
#define SHIM_H

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define CALLER __builtin_return_address(0)

/* True, with errno set, if this call is the one to fail. Only calls from the program itself count. */
bool must_fail(const char *function, const void *caller, int cause);
bool is_in_program(const void *address);

/* Puts wrappers in place of the calls that go through the context. */
void wrap_context(struct ibv_context *context);

/* The value of SHIM_name, or -1. */
long setting(const char *name);

void imitate_device(struct ibv_device_attr *attr);
void imitate_qp(struct ibv_qp_attr *attr);
void log_modify(const struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask);
void log_ah(const struct ibv_ah_attr *attr);
bool refuses_qp(const struct ibv_qp_init_attr_ex *attr);
int refused_post(const struct ibv_send_wr *wr);

#endif
