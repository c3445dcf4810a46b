# rpmbuild -tb rdmabench-VERSION.tar.gz [--without pmix] [--without check]
%bcond_without pmix
%bcond_without check
%{!?_unitdir:%global _unitdir %{_prefix}/lib/systemd/system}

Name:           rdmabench
Version:        0.3.0
Release:        1%{?dist}
Summary:        Bandwidth and latency benchmark for RDMA
# The project has not chosen a licence, and rpm insists on this tag.
License:        LicenseRef-None-Chosen
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make systemd-rpm-macros
BuildRequires:  pkgconfig(libibverbs) pkgconfig(librdmacm) pkgconfig(hwloc) pkgconfig(numa) pkgconfig(json-c)
BuildRequires:  pkgconfig(libsodium) pkgconfig(libnl-3.0) pkgconfig(libevent_extra) libcsv-devel
%if %{with pmix}
BuildRequires:  pkgconfig(pmix)
%endif
%if %{with check}
BuildRequires:  pkgconfig(cmocka)
%endif
Requires:       /usr/bin/flock
Recommends:     pmix openssh-clients

%description
rdmabench measures bandwidth, message rate and latency on InfiniBand, RoCE and
iWARP. It sweeps any setting, writes CSV, JSON and Prometheus metrics, draws
charts and compares runs.

%package perftest
Summary:        rdmabench as /usr/bin/ib_write_bw and perftest's other names
BuildArch:      noarch
Requires:       %{name} = %{version}-%{release}
Requires(post,preun): coreutils %{name}

%description perftest
For scripts that call perftest's programs by their absolute paths, or set their
own PATH. If perftest is installed, its eight programs are kept as NAME.perftest,
and come back when this package is removed. Install it on both ends.

%prep
%setup -q

%build
%configure --docdir=%{_docdir}/%{name} %{?with_pmix:--with-pmix}%{!?with_pmix:--without-pmix}
%make_build

%install
%make_install unitdir=%{_unitdir}

%if %{with check}
%check
%make_build check
%endif

%if %{defined systemd_post}
%post
%systemd_post rdmabench-server.service rdmabench-watch.service

%preun
%systemd_preun rdmabench-server.service rdmabench-watch.service 'rdmabench-link@*.timer'

%postun
%systemd_postun_with_restart rdmabench-server.service rdmabench-watch.service
%endif

# RPM has no diversions, and two packages cannot own one path. So scriptlets make the links, and follow perftest's package.
%global each_program for link in %{_libexecdir}/%{name}/perftest/*; do program=%{_bindir}/${link##*/};
%global is_ours [ "$(readlink $program)" = rdmabench ]
%global take_over %{each_program} %{is_ours} || [ ! -e $program ] || mv -f $program $program.perftest; ln -sf rdmabench $program; done

%post perftest
%{take_over}

%triggerin perftest -- perftest
%{take_over}

%triggerpostun perftest -- perftest
if [ "$2" -eq 0 ]; then
    %{each_program} rm -f $program.perftest; done
    %{take_over}
fi

%preun perftest
if [ "$1" -eq 0 ]; then
    %{each_program}
        if %{is_ours}; then rm -f $program; fi
        if [ -e $program.perftest ]; then mv -f $program.perftest $program; fi
    done
fi

%files perftest

%files
%{_bindir}/rdmabench
%{_libexecdir}/%{name}/
%{_datadir}/%{name}/
%{_datadir}/bash-completion/
%{_unitdir}/rdmabench-*
%{_mandir}/man?/rdmabench*
%doc %{_docdir}/%{name}/
