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
BuildRequires:  pkgconfig(libsodium) pkgconfig(libnl-3.0) libcsv-devel
%if %{with pmix}
BuildRequires:  pkgconfig(pmix)
%endif
%if %{with check}
BuildRequires:  pkgconfig(cmocka)
%endif
Requires:       /usr/bin/flock

%description
rdmabench measures bandwidth, message rate and latency on InfiniBand, RoCE and
iWARP. It sweeps any setting, writes CSV, JSON and Prometheus metrics, draws
charts and compares runs.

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
%systemd_post rdmabench-server.service

%preun
%systemd_preun rdmabench-server.service 'rdmabench-link@*.timer'

%postun
%systemd_postun_with_restart rdmabench-server.service
%endif

%files
%{_bindir}/rdmabench
%{_libexecdir}/%{name}/
%{_datadir}/%{name}/
%{_datadir}/bash-completion/
%{_unitdir}/rdmabench-*
%{_mandir}/man?/rdmabench*
%doc %{_docdir}/%{name}/
