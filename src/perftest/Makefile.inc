librdmabench_a_SOURCES += \
	src/perftest/args.c \
	src/perftest/args.h \
	src/perftest/banner.c \
	src/perftest/banner.h \
	src/perftest/client.c \
	src/perftest/counters.c \
	src/perftest/counters.h \
	src/perftest/figures.c \
	src/perftest/figures.h \
	src/perftest/flags.c \
	src/perftest/flags.h \
	src/perftest/json.c \
	src/perftest/json.h \
	src/perftest/merge.c \
	src/perftest/merge.h \
	src/perftest/perftest.c \
	src/perftest/perftest.h \
	src/perftest/printer.c \
	src/perftest/printer.h \
	src/perftest/roles.h \
	src/perftest/rows.c \
	src/perftest/rows.h \
	src/perftest/server.c \
	src/perftest/translate.c \
	src/perftest/translate.h \
	src/perftest/usage.c \
	src/perftest/usage.h

# perftest's names are kept out of $(bindir), where they would replace a packaged perftest.
perftest_folder = $(pkglibexecdir)/perftest
perftest_names = ib_send_bw ib_write_bw ib_read_bw ib_atomic_bw ib_send_lat ib_write_lat ib_read_lat ib_atomic_lat

# The links are relative, so that they work in a staged or moved tree.
install-exec-hook:
	$(MKDIR_P) '$(DESTDIR)$(perftest_folder)'
	program=$$(echo rdmabench | sed '$(transform)')$(EXEEXT); \
	for name in $(perftest_names); do \
		ln -sfr '$(DESTDIR)$(bindir)'/"$$program" '$(DESTDIR)$(perftest_folder)'/$$name || exit; \
	done

uninstall-hook:
	for name in $(perftest_names); do rm -f '$(DESTDIR)$(perftest_folder)'/$$name || exit; done
