schemadir = $(pkgdatadir)
dist_schema_DATA = conf/hotshape.schema.json conf/model.schema.json

EXTRA_DIST += conf/hotshape.json conf/models/digits/model.json conf/models/digits/model.onnx \
	conf/models/digits/request.json conf/models/digits/train.py
