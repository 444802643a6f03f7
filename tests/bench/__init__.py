"""`./dev bench`: Hotshape beside other runtimes and servers, as Markdown for the manual."""
