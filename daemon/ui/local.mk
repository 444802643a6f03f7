# The status page. It is included after daemon/local.mk, whose library it joins.
