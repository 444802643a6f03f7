dist_man_MANS = packaging/manual/hotshape.1 packaging/manual/hotshape.json.5

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = packaging/completion/hotshape
