librdmabench_a_SOURCES += \
	src/launch/callers.c \
	src/launch/callers.h \
	src/launch/far_server.c \
	src/launch/far_server.h \
	src/launch/host_list.c \
	src/launch/host_list.h \
	src/launch/job.c \
	src/launch/job.h \
	src/launch/job_setup.h \
	src/launch/launch.h \
	src/launch/link.c \
	src/launch/link.h \
	src/launch/member.c \
	src/launch/member.h \
	src/launch/pmix_client.c \
	src/launch/pmix_client.h \
	src/launch/rendezvous.c \
	src/launch/rendezvous.h \
	src/launch/roles.c \
	src/launch/ssh.c \
	src/launch/ssh.h
