unitdir = $(prefix)/lib/systemd/system
completiondir = $(datadir)/bash-completion/completions
plandir = $(pkgdatadir)/plans

unit_DATA = packaging/rdmabench-server.service packaging/rdmabench-link@.service packaging/rdmabench-watch.service
dist_unit_DATA = packaging/rdmabench-link@.timer
dist_completion_DATA = packaging/completion/rdmabench
dist_pkgdata_DATA = packaging/alerts.yml packaging/grafana.json packaging/grafana-watch.json packaging/link.conf
plan_DATA = $(wildcard $(srcdir)/scripts/sweeps/*.plan)
pkglibexec_SCRIPTS = packaging/link-check

TEMPLATES = packaging/rdmabench-server.service.in packaging/rdmabench-link@.service.in \
	packaging/rdmabench-watch.service.in packaging/link-check.in
EXTRA_DIST += $(TEMPLATES) packaging/rdmabench.spec debian/changelog debian/control debian/copyright debian/rules \
	debian/rdmabench-perftest.links debian/rdmabench-perftest.preinst debian/rdmabench-perftest.postrm \
	debian/source/format packaging/arc4random.c packaging/no_udev.c packaging/Containerfile packaging/kubernetes
CLEANFILES += $(TEMPLATES:.in=)

# Not by configure, which leaves ${prefix} in these paths.
$(TEMPLATES:.in=): $(TEMPLATES) Makefile
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)sed -e 's|@bindir[@]|$(bindir)|' -e 's|@pkglibexecdir[@]|$(pkglibexecdir)|' $(srcdir)/$@.in >$@

# The pages in man/ and docs/ are found by their names.
install-data-local:
	for page in $(srcdir)/man/*.[1-9]; do \
		folder="$(DESTDIR)$(mandir)/man$${page##*.}"; \
		$(MKDIR_P) "$$folder" && $(INSTALL_DATA) "$$page" "$$folder" || exit; \
	done
	$(MKDIR_P) "$(DESTDIR)$(docdir)"
	$(INSTALL_DATA) $(srcdir)/docs/*.* "$(DESTDIR)$(docdir)"

uninstall-local: uninstall-pages
.PHONY: uninstall-pages
uninstall-pages:
	for page in $(srcdir)/man/*.[1-9]; do rm -f "$(DESTDIR)$(mandir)/man$${page##*.}/$${page##*/}"; done
	for page in $(srcdir)/docs/*.*; do rm -f "$(DESTDIR)$(docdir)/$${page##*/}"; done

# perftest's names are kept out of $(bindir), where they would replace a packaged perftest. The
# rdmabench-perftest packages put them there.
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
