librdmabench_a_SOURCES += \
	src/cmd/mesh/collective.c \
	src/cmd/mesh/collective.h \
	src/cmd/mesh/collector.c \
	src/cmd/mesh/collector.h \
	src/cmd/mesh/command.c \
	src/cmd/mesh/dead_ports.c \
	src/cmd/mesh/dead_ports.h \
	src/cmd/mesh/groups.c \
	src/cmd/mesh/groups.h \
	src/cmd/mesh/mesh.c \
	src/cmd/mesh/mesh.h \
	src/cmd/mesh/orders.c \
	src/cmd/mesh/orders.h \
	src/cmd/mesh/print.c \
	src/cmd/mesh/print.h \
	src/cmd/mesh/rank.c \
	src/cmd/mesh/rank.h \
	src/cmd/mesh/ranks.c \
	src/cmd/mesh/ranks.h \
	src/cmd/mesh/schedule.c \
	src/cmd/mesh/schedule.h \
	src/cmd/mesh/start_up.c \
	src/cmd/mesh/start_up.h
