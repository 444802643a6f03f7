EXTRA_DIST += conf/models/digits/model.json conf/models/digits/model.onnx \
	conf/models/digits/request.json conf/models/digits/train.py
