haproxydir = $(pkgdatadir)/haproxy
dist_haproxy_DATA = packaging/haproxy/haproxy.cfg
