librdmabench_a_SOURCES += \
	src/datapath/mlx5/poll.c \
	src/datapath/mlx5/poll.h \
	src/datapath/mlx5/post.c \
	src/datapath/mlx5/post.h \
	src/datapath/mlx5/queues.c \
	src/datapath/mlx5/queues.h \
	src/datapath/mlx5/wqe_size.h
