# The routes of daemon/handlers/routes.c. The daemon serves openapi.json, which a test renews from this file.
openapi: 3.1.0
info:
  title: Hotshape
  version: 0.1.0
  summary: >-
    The Open Inference Protocol (v2) with Triton's extensions, and the v1 API of TensorFlow Serving and KServe.
    For text, the APIs of OpenAI, Cohere, Hugging Face and text-embeddings-inference.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security:
  - {}
  - key: []

paths:
  /:
    get:
      summary: Whether the server is alive, in KServe's form
      security: []
      responses:
        "200": {$ref: "#/components/responses/Alive"}
        "503": {$ref: "#/components/responses/Error"}
  /v2:
    get:
      summary: The server's name, version and extensions
      responses:
        "200": {$ref: "#/components/responses/Server"}
        default: &error {$ref: "#/components/responses/Error"}
  /v2/health/live:
    get:
      summary: Whether the server is alive, with none of its threads stuck
      security: []
      responses:
        "200": {$ref: "#/components/responses/Live"}
        "503": {$ref: "#/components/responses/Error"}
  /v2/health/ready:
    get:
      summary: Whether the models of the start-up are ready, no strict one has lost its device, and the server is not stopping
      security: []
      responses: &readiness
        "200": {$ref: "#/components/responses/Ready"}
        default: *error
  /v2/models:
    get:
      summary: The names of the models, ready or not
      responses:
        "200": {$ref: "#/components/responses/Names"}
        default: *error
  /v2/models/stats:
    get: &statistics
      summary: Triton's statistics
      responses:
        "200": {$ref: "#/components/responses/Statistics"}
        default: *error

  /v2/models/{model}:
    parameters: &model
      - {$ref: "#/components/parameters/model"}
    get: &metadata
      summary: A model's versions, inputs and outputs
      responses:
        "200": {$ref: "#/components/responses/Metadata"}
        default: *error
  /v2/models/{model}/versions/{version}:
    parameters: &version
      - {$ref: "#/components/parameters/model"}
      - {$ref: "#/components/parameters/version"}
    get: *metadata
  /v2/models/{model}/ready:
    parameters: *model
    get: &ready
      summary: Whether a model is ready
      security: []
      responses: *readiness
  /v2/models/{model}/versions/{version}/ready: {parameters: *version, get: *ready}
  /v2/models/{model}/config:
    parameters: *model
    get: &config
      summary: A model's configuration, in Triton's form
      responses:
        "200": {$ref: "#/components/responses/Config"}
        default: *error
  /v2/models/{model}/versions/{version}/config: {parameters: *version, get: *config}
  /v2/models/{model}/stats: {parameters: *model, get: *statistics}
  /v2/models/{model}/versions/{version}/stats: {parameters: *version, get: *statistics}
  /v2/models/{model}/variants:
    parameters: *model
    get: &variants
      summary: A model's variants and their use, the shapes that were not listed, and a setting that would list them
      responses:
        "200": {$ref: "#/components/responses/Variants"}
        default: *error
  /v2/models/{model}/versions/{version}/variants: {parameters: *version, get: *variants}
  /v2/models/{model}/infer:
    parameters: *model
    post: &infer
      summary: Runs a model
      parameters:
        - name: Inference-Header-Content-Length
          in: header
          description: The length of the JSON, if binary tensors follow it. With 0, the body is one tensor's bytes.
          schema: {type: integer, minimum: 0}
      requestBody: {$ref: "#/components/requestBodies/Inference"}
      responses:
        "200": {$ref: "#/components/responses/Inference"}
        default: *error
  /v2/models/{model}/versions/{version}/infer: {parameters: *version, post: *infer}

  /v2/repository/index:
    post:
      summary: Every version that is served or should be, with its state
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ready: {type: boolean, description: Only those that are ready.}
      responses:
        "200": {$ref: "#/components/responses/Index"}
        default: *error
  /v2/repository/models/{model}/load:
    parameters: *model
    post:
      summary: Loads or reloads a model from the repository, and answers once it serves
      security: &admin [{admin_key: []}]
      responses: &done
        "200": {description: It is done.}
        default: *error
  /v2/repository/models/{model}/unload:
    parameters: *model
    post:
      summary: Unloads a model
      security: *admin
      responses: *done

  /v2/systemsharedmemory/status:
    get: &regions
      summary: The regions of shared memory, of which there are never any
      responses:
        "200": {description: An empty list., content: {application/json: {schema: {type: array, maxItems: 0}}}}
        default: *error
  /v2/systemsharedmemory/unregister:
    post: &unregister
      summary: Does nothing, and succeeds, since Triton's clients call it at start-up
      responses: *done
  /v2/systemsharedmemory/region/{region}/register:
    parameters: &region
      - {name: region, in: path, required: true, schema: {type: string}}
    post: &register
      summary: Is refused with 400, since shared memory is not supported
      responses:
        default: *error
  /v2/systemsharedmemory/region/{region}/status: {parameters: *region, get: *regions}
  /v2/systemsharedmemory/region/{region}/unregister: {parameters: *region, post: *unregister}
  /v2/cudasharedmemory/status: {get: *regions}
  /v2/cudasharedmemory/unregister: {post: *unregister}
  /v2/cudasharedmemory/region/{region}/register: {parameters: *region, post: *register}
  /v2/cudasharedmemory/region/{region}/status: {parameters: *region, get: *regions}
  /v2/cudasharedmemory/region/{region}/unregister: {parameters: *region, post: *unregister}

  /v1/models:
    get:
      summary: The models, ready or not, in the forms of both KServe and OpenAI
      responses:
        "200": {$ref: "#/components/responses/Models"}
        default: *error
  /v1/models/{model}:
    parameters: *model
    get: &status
      summary: A model's status, in the forms of KServe, TensorFlow Serving and OpenAI
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: *error
  /v1/models/{model}/versions/{version}: {parameters: *version, get: *status}
  /v1/models/{model}/metadata:
    parameters: *model
    get: &signature
      summary: A model's signature, in TensorFlow Serving's form
      responses:
        "200": {$ref: "#/components/responses/Signature"}
        default: *error
  /v1/models/{model}/versions/{version}/metadata: {parameters: *version, get: *signature}
  /v1/models/{model}:predict:
    parameters: *model
    post: &predict
      summary: Runs a model on plain nested arrays
      description: 'A model of images also takes each photo as {"b64": BASE64}, and then answers as its task does.'
      requestBody: {$ref: "#/components/requestBodies/Prediction"}
      responses:
        "200": {$ref: "#/components/responses/Prediction"}
        default: *error
  /v1/models/{model}/versions/{version}:predict: {parameters: *version, post: *predict}

  /v1/embeddings:
    post:
      summary: Embeds texts, as OpenAI does
      requestBody: {$ref: "#/components/requestBodies/OpenAIEmbeddings"}
      responses:
        "200": {$ref: "#/components/responses/OpenAIEmbeddings"}
        default: {$ref: "#/components/responses/OpenAIError"}
  /v1/rerank:
    post: &cohere
      summary: Ranks documents by a query, as Cohere and Jina do
      requestBody: {$ref: "#/components/requestBodies/CohereRerank"}
      responses:
        "200": {$ref: "#/components/responses/CohereRerank"}
        default: {$ref: "#/components/responses/CohereError"}
  /v2/rerank: {post: *cohere}
  /models/{model}:
    parameters: *model
    post: &task
      summary: Does the model's task, as Hugging Face's inference API does
      requestBody: {$ref: "#/components/requestBodies/Task"}
      responses:
        "200": {$ref: "#/components/responses/Task"}
        default: *error
  /models/{model}/versions/{version}: {parameters: *version, post: *task}

  # The routes of text-embeddings-inference. At the root, the body names the model, or only one could answer.
  /embed:
    post: &embed
      summary: Embeds texts
      requestBody: {$ref: "#/components/requestBodies/Embed"}
      responses:
        "200": {$ref: "#/components/responses/Vectors"}
        default: &tei_error {$ref: "#/components/responses/TeiError"}
  /models/{model}/embed: {parameters: *model, post: *embed}
  /models/{model}/versions/{version}/embed: {parameters: *version, post: *embed}
  /rerank:
    post: &rerank
      summary: Ranks texts by a query
      requestBody: {$ref: "#/components/requestBodies/Rerank"}
      responses:
        "200": {$ref: "#/components/responses/Ranking"}
        default: *tei_error
  /models/{model}/rerank: {parameters: *model, post: *rerank}
  /models/{model}/versions/{version}/rerank: {parameters: *version, post: *rerank}
  /predict:
    post: &classify
      summary: Classifies texts or pairs
      requestBody: {$ref: "#/components/requestBodies/Classify"}
      responses:
        "200": {$ref: "#/components/responses/Labels"}
        default: *tei_error
  /models/{model}/predict: {parameters: *model, post: *classify}
  /models/{model}/versions/{version}/predict: {parameters: *version, post: *classify}
  /tokenize:
    post: &tokenize
      summary: Splits texts into tokens
      requestBody: {$ref: "#/components/requestBodies/Tokenize"}
      responses:
        "200": {$ref: "#/components/responses/Tokens"}
        default: *tei_error
  /models/{model}/tokenize: {parameters: *model, post: *tokenize}
  /models/{model}/versions/{version}/tokenize: {parameters: *version, post: *tokenize}
  /info:
    get: &info
      summary: A text model's task and limits
      responses:
        "200": {$ref: "#/components/responses/Info"}
        default: *tei_error
  /models/{model}/info: {parameters: *model, get: *info}
  /models/{model}/versions/{version}/info: {parameters: *version, get: *info}
  /health:
    get: &health
      summary: Whether a text model is ready. At the root of several, whether the server is
      security: []
      responses:
        "200": {$ref: "#/components/responses/Ready"}
        default: *tei_error
  /models/{model}/health: {parameters: *model, get: *health}
  /models/{model}/versions/{version}/health: {parameters: *version, get: *health}

  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain: {schema: {type: string}}
        default: *error
  /openapi.json:
    get:
      summary: This document
      responses:
        "200":
          description: OpenAPI 3.1.
          content:
            application/json: {schema: {type: object, required: [openapi]}}
        default: *error

  /ui:
    get:
      summary: The status page. Its files hold no data, so they need no key
      security: []
      responses:
        "200":
          description: The page.
          content:
            text/html: {schema: {type: string}}
        default: *error
  /ui/{file}:
    parameters:
      - {name: file, in: path, required: true, schema: {type: string}, example: style.css}
    get:
      summary: A file of the status page
      security: []
      responses:
        "200": {description: "A script, the style sheet or the icon."}
        default: *error
  /ui/status:
    get:
      summary: The state and counters of the server and of each version, for the status page
      description: &own The page's own. It may change with any release.
      responses:
        "200": {$ref: "#/components/responses/PageStatus"}
        default: *error
  /ui/models/{model}:
    parameters: *model
    get: &outline
      summary: What the variants route shows, but without the nodes, for the status page
      description: *own
      responses:
        "200": {$ref: "#/components/responses/PageModel"}
        default: *error
  /ui/models/{model}/versions/{version}: {parameters: *version, get: *outline}
  /ui/models/{model}/variants/{id}:
    parameters:
      - {$ref: "#/components/parameters/model"}
      - {$ref: "#/components/parameters/id"}
    get: &variant
      summary: One variant with its nodes, for the status page
      description: *own
      responses:
        "200": {$ref: "#/components/responses/PageVariant"}
        default: *error
  /ui/models/{model}/versions/{version}/variants/{id}:
    parameters:
      - {$ref: "#/components/parameters/model"}
      - {$ref: "#/components/parameters/version"}
      - {$ref: "#/components/parameters/id"}
    get: *variant

components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: Needed if the server has a keys_file.}
    admin_key: {type: http, scheme: bearer, description: From the server's admin_keys_file.}

  parameters:
    model: {name: model, in: path, required: true, schema: &text {type: string}}
    version: {name: version, in: path, required: true, schema: {type: string, pattern: "^[1-9][0-9]*$"}}
    id: {name: id, in: path, required: true, description: "A variant's, from /ui/models/{model}.", schema: *text}

  schemas:
    Tensor:
      type: object
      required: [name, datatype, shape]
      properties:
        name: *text
        datatype:
          description: BYTES is for strings.
          enum: [BOOL, UINT8, UINT16, UINT32, UINT64, INT8, INT16, INT32, INT64, FP16, BF16, FP32, FP64, BYTES]
        shape: &shape {type: array, maxItems: 8, items: {type: integer, minimum: -1}}
        data: {description: "The elements, flat or nested. An answer's are flat."}
        columns: {type: array, items: *text, description: "In metadata: the keys of a record, for a lone input."}
        classes:
          description: "In metadata: the class of each column of a classifier's scores."
          type: array
          items: {type: [string, integer]}
        parameters:
          type: object
          properties:
            binary_data_size: &count {type: integer, minimum: 0}

  requestBodies:
    Inference:
      required: true
      content:
        application/octet-stream: {}
        application/json:
          schema:
            type: object
            required: [inputs]
            properties:
              id: *text
              parameters:
                type: object
                properties:
                  binary_data_output: &flag {type: boolean}
                  timeout: {type: integer, minimum: 0, description: "In microseconds, for waiting and running."}
                  sequence_id:
                    type: [integer, string]
                    description: The sequence whose state the request goes on from. A UINT64, or up to 128 bytes.
                  sequence_start: *flag
                  sequence_end: *flag
              inputs: &tensors {type: array, items: {$ref: "#/components/schemas/Tensor"}}
              outputs:
                type: array
                items:
                  type: object
                  required: [name]
                  properties:
                    name: *text
                    parameters:
                      type: object
                      properties: {binary_data: *flag, classification: *count}
    Prediction:
      required: true
      content:
        application/json:
          schema:
            type: object
            oneOf: [{required: [instances]}, {required: [inputs]}]
            properties:
              instances:
                description: >-
                  Rows, which are stacked along a new first axis. For a model of tables a row may be a record, which has
                  a number, a string or null for each column.
                type: array
                minItems: 1
              inputs: {description: "Whole tensors: bare, by name, or in the model's own structure."}
              signature_name: {type: string, description: "serving_default, or the method that is served."}
    OpenAIEmbeddings:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [input]
            additionalProperties: false
            properties:
              model: &model_name {type: string, description: NAME or ORG/NAME. It is needed if several could answer.}
              input: &texts_or_ids
                description: Token ids are taken only by a model that has the setting accept_token_ids.
                anyOf:
                  - *text
                  - &ids {type: array, minItems: 1, items: *count}
                  - {type: array, minItems: 1, maxItems: 2048, items: {anyOf: [*text, *ids]}}
              encoding_format: {enum: [float, base64]}
              dimensions: &positive {type: integer, minimum: 1}
              user: *text
              normalize: *flag
              prompt_name: *text
              truncate: &truncate {type: boolean, default: true, description: "With false, a long text is refused."}
              truncation_direction: &direction {enum: [right, left, Right, Left]}
    CohereRerank:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [query, documents]
            additionalProperties: false
            properties:
              model: *model_name
              query: *text
              documents: {type: array, minItems: 1, maxItems: 2048, items: {type: [string, object]}}
              top_n: *positive
              return_documents: *flag
              rank_fields: {type: array, minItems: 1, maxItems: 1, items: *text, default: [text]}
              max_chunks_per_doc: {const: 1}
              max_tokens_per_doc: *positive
              priority: {type: integer, description: It has no effect.}
              truncation: *truncate
              truncate: *truncate
              raw_scores: *flag
    Task:
      required: true
      content:
        image/*:
          schema: {description: "A JPEG, PNG or WebP file. Its bytes say which.", type: string, format: binary}
        application/json:
          schema:
            type: object
            anyOf: [{required: [inputs]}, {required: [query, texts]}]
            properties:
              inputs:
                description: >-
                  A text or a list of texts. To classify, also {text, text_pair}. To rank, also {query, texts}.
                  To compare, {source_sentence, sentences}. For a model of images, a photo in base64 or a list of them.
                type: [string, array, object]
              parameters:
                description: Those of the model's task. Each may also stand beside the inputs.
                type: object
                additionalProperties: false
                properties:
                  truncate: *truncate
                  truncation: *truncate
                  truncation_direction: *direction
                  max_length: *positive
                  normalize: *flag
                  dimensions: *positive
                  prompt_name: *text
                  encoding_format: {const: float}
                  top_k: *positive
                  function_to_apply: {enum: [default, none, sigmoid, softmax]}
                  raw_scores: *flag
                  return_text: *flag
                  aggregation_strategy: {enum: [none, simple, first, average, max], default: simple}
                  ignore_labels: {type: array, maxItems: 256, items: *text, default: [O]}
                  pool: {type: boolean, description: "With false, a photo gives a vector for each token."}
                  threshold: &share {type: number, minimum: 0, maximum: 1}
                  iou_threshold: *share
    Embed:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [inputs]
            additionalProperties: false
            properties:
              inputs: *texts_or_ids
              normalize: {type: boolean, default: true}
              dimensions: *positive
              prompt_name: *text
              truncate: *truncate
              truncation_direction: *direction
              model: *model_name
    Rerank:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [query, texts]
            additionalProperties: false
            properties:
              query: *text
              texts: &some_texts {type: array, minItems: 1, maxItems: 2048, items: *text}
              raw_scores: *flag
              return_text: *flag
              truncate: *truncate
              truncation_direction: *direction
              model: *model_name
    Classify:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [inputs]
            additionalProperties: false
            properties:
              inputs:
                description: A list of strings is one text or one pair. A list of lists is several.
                anyOf:
                  - *text
                  - &pair {type: array, minItems: 1, maxItems: 2, items: *text}
                  - {type: array, minItems: 1, maxItems: 2048, items: *pair}
              raw_scores: *flag
              truncate: *truncate
              truncation_direction: *direction
              model: *model_name
    Tokenize:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [inputs]
            additionalProperties: false
            properties:
              inputs: {anyOf: [*text, *some_texts]}
              add_special_tokens: {type: boolean, default: true}
              prompt_name: *text
              model: *model_name

  responses:
    Error:
      description: >-
        400 the request, 401 its key, 403 switched off, 404 the model or route, 405 the method, 408 sent too slowly,
        413 too large, 503 not ready, full or stopping, 504 the deadline.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: *text}}
    Alive:
      description: It is.
      content:
        application/json:
          schema: {type: object, required: [status], properties: {status: {const: alive}}}
    Live:
      description: It is.
      content:
        application/json:
          schema: {type: object, required: [live], properties: {live: {const: true}}}
    Ready:
      description: It is.
      content:
        application/json:
          schema:
            type: object
            required: [ready]
            properties:
              ready: {const: true}
              lost_devices: {type: array, items: *text, description: The engine is doing their work.}
    Server:
      description: The server.
      content:
        application/json:
          schema:
            type: object
            required: [name, version, extensions]
            properties: {name: *text, version: *text, extensions: &texts {type: array, items: *text}}
    Names:
      description: The models.
      content:
        application/json:
          schema: {type: object, required: [models], properties: {models: *texts}}
    Metadata:
      description: The model. A dim of -1 is dynamic.
      content:
        application/json:
          schema:
            type: object
            required: [name, versions, platform, inputs, outputs]
            properties: {name: *text, versions: *texts, platform: *text, inputs: *tensors, outputs: *tensors}
    Config:
      description: The dims leave the batch out if max_batch_size is not 0. Every other field of a config.pbtxt is here too.
      content:
        application/json:
          schema:
            type: object
            required: [name, platform, backend, max_batch_size, input, output, parameters]
            properties:
              max_batch_size: *count
              input: &ports
                type: array
                items:
                  type: object
                  required: [name, data_type, dims]
                  properties: {name: *text, data_type: {type: string, pattern: ^TYPE_}, dims: *shape}
              output: *ports
              parameters:
                description: The metadata in the model's file, and the parameters in its config.pbtxt.
                type: object
                additionalProperties: {type: object, required: [string_value], properties: {string_value: *text}}
    Statistics:
      description: Counts and times since each version was first loaded.
      content:
        application/json:
          schema:
            type: object
            required: [model_stats]
            properties:
              model_stats:
                type: array
                items:
                  type: object
                  required: [name, version, last_inference, inference_count, execution_count, inference_stats,
                             batch_stats, memory_usage]
                  properties:
                    inference_stats:
                      type: object
                      required: [success, fail, queue, compute_input, compute_infer, compute_output]
                      additionalProperties: {type: object, required: [count, ns], additionalProperties: *count}
    Variants:
      description: What "hotshape inspect --json" shows, and what traffic has shown.
      content:
        application/json:
          schema:
            type: object
            required: [name, version, inputs, outputs, variants, unmatched, suggestion, withheld]
            properties:
              inputs: *tensors
              outputs: *tensors
              precision: {description: Only for a model whose settings have it., enum: [int8]}
              task: &model_task
                description: Only for a model of texts or photos. If it can take none, it has a refusal and no name.
                type: object
                properties:
                  {name: *text, takes_photos: *flag, max_tokens: *count, dimensions: *count, pooling: *text, refusal: *text}
              variants:
                type: array
                items: &used_variant
                  type: object
                  required: [name, listed, uses, nodes]
                  properties:
                    name: *text
                    listed: *flag
                    uses: *count
                    nodes: {type: array, items: {type: object, required: [op, delegate]}}
              unmatched:
                type: array
                items:
                  type: object
                  required: [shapes, count]
                  properties: {shapes: {type: object, additionalProperties: *shape}, count: *count}
              suggestion: {type: [object, "null"], description: Keys for the model's settings.}
              withheld:
                type: object
                description: Why padding or batching is not used, for some shapes or for all.
                properties: {pad: *text, batching: *text}
    PageStatus:
      description: Counters run from the server's start. Times are seconds since 1970.
      content:
        application/json:
          schema:
            type: object
            required: [version, instance, started, now, ready, needs_key, memory_bytes, max_memory_bytes,
                       max_body_bytes, connections, bounds_us, devices, strays, models]
            properties:
              reason: *text
              grpc:
                description: Absent if gRPC is off.
                type: object
                required: [addresses, connections, calls]
              devices:
                type: array
                items: {type: object, required: [name, up, losses, memory_bytes, max_memory_bytes]}
              strays: &traffic
                type: object
                required: [requests, refused, failed, ran, request_us, compute_us, buckets]
                properties:
                  buckets: {type: array, items: *count, description: "Requests by latency, up to each of bounds_us."}
              models:
                type: array
                items:
                  type: object
                  required: [name, version, state, loads, memory_bytes, last_used, pending, unmatched, traffic]
                  properties:
                    state: {enum: [loading, ready, stale, failed, unloaded, standby]}
                    reason: *text
                    traffic: *traffic
    PageModel:
      description: Shapes are in the order of the inputs.
      content:
        application/json:
          schema:
            type: object
            required: [name, version, inputs, outputs, variants, unmatched, suggestion, withheld]
            properties:
              variants:
                type: array
                items:
                  type: object
                  required: [id, name, listed, uses, shapes, placement]
                  properties:
                    shapes: {type: array, items: *shape}
                    placement: {type: object, additionalProperties: *count, description: Nodes by delegate.}
              task: *model_task
              failed_runs: *count
              example: {type: array, items: *shape, description: "Shapes to try, if there is no variant."}
    PageVariant:
      description: As in the variants route.
      content:
        application/json:
          schema: *used_variant
    Inference:
      description: The outputs, in the order requested or else the model's.
      content:
        application/octet-stream: {}
        application/json:
          schema:
            type: object
            required: [model_name, model_version, outputs]
            properties:
              model_name: *text
              model_version: *text
              id: *text
              parameters: {type: object, description: Absent for texts., required: [variant], properties: {variant: *text}}
              outputs: *tensors
    Index:
      description: The versions.
      content:
        application/json:
          schema:
            type: array
            items:
              type: object
              required: [name, version, state]
              properties:
                name: *text
                version: *text
                state: {enum: [LOADING, READY, UNAVAILABLE]}
                reason: *text
                loaded: {type: boolean, description: "For a model that loads on demand, whether it is in memory."}
                memory_bytes: {type: integer, description: The memory that it then takes.}
                last_used_ms: {type: integer, description: "When a request last used it, since 1970."}
    Status:
      description: The model is ready.
      content:
        application/json:
          schema:
            type: object
            required: [name, ready, model_version_status, id, object, created, owned_by]
            properties:
              model_version_status:
                type: array
                items:
                  type: object
                  required: [version, state, status]
                  properties: {version: *text, state: {enum: [LOADING, AVAILABLE, END]}}
    Signature:
      description: One signature, named serving_default.
      content:
        application/json:
          schema: {type: object, required: [model_spec, metadata]}
    Prediction:
      description: Predictions for instances, and outputs for inputs.
      content:
        application/json:
          schema:
            type: object
            oneOf: [{required: [predictions]}, {required: [outputs]}]
            properties:
              predictions: {type: array}
    Models:
      description: The models.
      content:
        application/json:
          schema:
            type: object
            required: [models, object, data]
            properties:
              models: *texts
              object: {const: list}
              data:
                type: array
                items:
                  type: object
                  required: [id, object, created, owned_by]
                  properties: {id: *text, object: {const: model}, created: *count, owned_by: *text}
    OpenAIError:
      description: The codes are those of any error.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [message, type, param, code]
                properties:
                  message: *text
                  type: {enum: [invalid_request_error, server_error]}
                  param: {type: [string, "null"]}
                  code: {enum: [invalid_api_key, model_not_found, null]}
    CohereError:
      description: The codes are those of any error. Cohere's clients read the message, and Jina's the detail.
      content:
        application/json:
          schema: {type: object, required: [message, detail], properties: {message: *text, detail: *text}}
    TeiError:
      description: >-
        The codes are those of any error, except: 422 the model cannot take the request, 424 the server's own fault,
        429 full.
      content:
        application/json:
          schema:
            type: object
            required: [error, error_type]
            properties: {error: *text, error_type: {enum: [Empty, Validation, Backend, Overloaded, Unhealthy]}}
    OpenAIEmbeddings:
      description: A vector for each input. In base64 it is little-endian FP32.
      content:
        application/json:
          schema:
            type: object
            required: [object, data, model, usage]
            properties:
              object: {const: list}
              model: *text
              data:
                type: array
                items:
                  type: object
                  required: [object, index, embedding]
                  properties:
                    object: {const: embedding}
                    index: *count
                    embedding: {anyOf: [*text, &numbers {type: array, items: &number {type: number}}]}
              usage: {type: object, required: [prompt_tokens, total_tokens], additionalProperties: *count}
    CohereRerank:
      description: The documents, best first.
      content:
        application/json:
          schema:
            type: object
            required: [results, model, usage, meta]
            properties:
              results:
                type: array
                items:
                  type: object
                  required: [index, relevance_score]
                  properties:
                    index: *count
                    relevance_score: *number
                    document: {type: object, required: [text], properties: {text: *text}}
              usage: {type: object, required: [total_tokens], additionalProperties: *count}
    Vectors:
      description: A vector for each input.
      content:
        application/json:
          schema: &vectors {type: array, items: *numbers}
    Ranking:
      description: The texts, best first.
      content:
        application/json:
          schema: &ranking
            type: array
            items: {type: object, required: [index, score], properties: {index: *count, score: *number, text: *text}}
    Labels:
      description: The labels, best first. For several inputs, a list for each.
      content:
        application/json:
          schema:
            anyOf:
              - &labels
                type: array
                items: {type: object, required: [label, score], properties: {label: *text, score: *number}}
              - &all_labels {type: array, items: *labels}
    Task:
      description: Vectors, similarities, a ranking, labels, objects or entities, by the model's task.
      content:
        application/json:
          schema:
            anyOf:
              - *numbers
              - *vectors
              - *ranking
              - {type: array, items: *vectors}
              - *labels
              - *all_labels
              - &objects
                type: array
                items:
                  type: object
                  required: [label, score, box]
                  properties:
                    label: *text
                    score: *number
                    box:
                      description: In the upright photo's pixels.
                      type: object
                      required: [xmin, ymin, xmax, ymax]
                      additionalProperties: {type: integer}
              - {type: array, items: *objects}
              - &entities
                type: array
                items:
                  type: object
                  required: [score, word, start, end]
                  oneOf: [{required: [entity_group]}, {required: [entity, index]}]
                  properties: {score: *number, word: *text, start: *count, end: *count}
              - {type: array, items: *entities}
    Tokens:
      description: The tokens of each input. Offsets are in bytes, and are null for a special token.
      content:
        application/json:
          schema:
            type: array
            items:
              type: array
              items:
                type: object
                required: [id, text, special, start, stop]
                properties: {id: *count, text: *text, special: *flag, start: &offset {type: [integer, "null"]}, stop: *offset}
    Info:
      description: The model.
      content:
        application/json:
          schema:
            type: object
            required: [model_id, model_type, task, max_input_length, max_client_batch_size, auto_truncate, version]
            properties:
              model_type: {type: object, oneOf: [{required: [embedding]}, {required: [classifier]}, {required: [reranker]}]}
