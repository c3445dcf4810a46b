librdmabench_a_SOURCES += \
	src/mem/cuda.c \
	src/mem/file.c \
	src/mem/file.h \
	src/mem/gpu.c \
	src/mem/gpu.h \
	src/mem/gpu_driver.h \
	src/mem/hip.c \
	src/mem/hip.def \
	src/mem/memory.c \
	src/mem/memory.h \
	src/mem/pci_distance.c \
	src/mem/pci_distance.h
