openapi: 3.1.0
info:
  title: respstore
  description: >-
    Object Store v2's REST API, served by respstore. The partition P of the store `default` is the
    object store P, and that of any other store S is the object store S/P. Every path under an
    environment is also served directly under /api/v1.
security: [{bearer: []}, {basic: []}]

paths:
  /accounts/api/v2/oauth2/token:
    post:
      operationId: getToken
      summary: Exchange an ACL user's name and password for a bearer token.
      security: []
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/ClientCredentials"}}
          application/x-www-form-urlencoded: {schema: {$ref: "#/components/schemas/ClientCredentials"}}
      responses: &token
        "200":
          description: The token.
          content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        default: &failure {$ref: "#/components/responses/Failure"}
  /accounts/login:
    post:
      operationId: logIn
      summary: The same exchange, with other names for the fields.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [username, password]
              properties: {username: {type: string}, password: {type: string}}
      responses: *token
  /accounts/api/logout:
    post:
      operationId: logOut
      summary: End the token that the request carries.
      responses: {"204": {description: It has ended.}, default: *failure}
  /accounts/api/me:
    get:
      operationId: getUser
      summary: Name the user, and an organization.
      responses:
        "200":
          description: The user.
          content: {application/json: {schema: {type: object, required: [user]}}}
        default: *failure
  /accounts/api/organizations/{organization}/environments:
    parameters:
      - &organization {name: organization, in: path, required: true, description: Any., example: local, schema: &name {type: string, minLength: 1}}
    get:
      operationId: listEnvironments
      summary: Name an environment.
      responses:
        "200":
          description: One environment.
          content: {application/json: {schema: {type: object, required: [data, total]}}}
        default: *failure
  /api/v1/organizations/{organization}/regions:
    parameters: [*organization]
    get:
      operationId: listRegions
      summary: Give this server as the only region.
      responses:
        "200":
          description: One region.
          content: {application/json: {schema: {type: array, items: {type: object, required: [id, name, url]}}}}
        default: *failure

  /api/v1/organizations/{organization}/environments/{environment}/stores:
    parameters:
      - *organization
      - &environment {name: environment, in: path, required: true, description: Any., example: local, schema: *name}
    get:
      operationId: listStores
      summary: List the stores.
      parameters: &paging
        - &pageSize {name: pageSize, in: query, description: A page has at most 25 keys or items., schema: {type: integer, format: int64, minimum: 1, default: 25}}
        - &nextPageToken {name: nextPageToken, in: query, description: From the page before., schema: {type: string}}
        - &beginsWith {name: beginsWith, in: query, schema: {type: string}}
      responses:
        "200":
          description: A page of stores.
          content:
            application/json:
              schema:
                <<: &page {type: object, required: [values, nextPageToken]}
                properties:
                  values: {type: array, items: {$ref: "#/components/schemas/Store"}}
                  nextPageToken: &next {type: [string, "null"], description: Null on the last page.}
        default: *failure
  /api/v1/organizations/{organization}/environments/{environment}/stores/{store}:
    parameters:
      - *organization
      - *environment
      - &store {name: store, in: path, required: true, example: default, schema: {type: string, pattern: "^[^/]+$"}}
    get:
      operationId: getStore
      summary: Give a store's settings.
      responses:
        "200": &storeAnswer
          description: The store.
          content: {application/json: {schema: {$ref: "#/components/schemas/Store"}}}
        "404": *failure
        default: *failure
    put:
      operationId: createStore
      summary: Create a store.
      requestBody: &settings
        content: {application/json: {schema: {$ref: "#/components/schemas/StoreSettings"}}}
      responses: {"201": *storeAnswer, "409": *failure, default: *failure}
    patch:
      operationId: alterStore
      summary: Change the settings that are given, for the store and its partitions.
      requestBody: *settings
      responses: {"200": *storeAnswer, "404": *failure, default: *failure}
    delete:
      operationId: deleteStore
      summary: Delete a store with all its partitions.
      responses: &deleted {"204": {description: It is deleted.}, "404": *failure, default: *failure}
  /api/v1/organizations/{organization}/environments/{environment}/stores/{store}/partitions:
    parameters: [*organization, *environment, *store]
    get:
      operationId: listPartitions
      summary: List a store's partitions.
      parameters: *paging
      responses:
        "200":
          description: A page of names.
          content:
            application/json:
              schema:
                <<: *page
                properties: {values: {type: array, items: {type: string}}, nextPageToken: *next}
        "404": *failure
        default: *failure
  /api/v1/organizations/{organization}/environments/{environment}/stores/{store}/partitions/{partition}:
    parameters:
      - *organization
      - *environment
      - *store
      - &partition {name: partition, in: path, required: true, example: default, schema: *name}
    head:
      operationId: hasPartition
      summary: Say whether a partition exists.
      responses: &exists
        "204": {description: It exists.}
        "404": {description: It does not.}
        default: {description: The request failed.}
    get:
      operationId: listItems
      summary: List a partition's items.
      parameters:
        - {name: inclusion, in: query, schema: {type: string, enum: [all, metadata, body], default: metadata}}
        - *pageSize
        - *nextPageToken
        - *beginsWith
      responses:
        "200":
          description: A page of items.
          content:
            application/json:
              schema:
                <<: *page
                properties:
                  values: {type: array, items: {$ref: "#/components/schemas/Item"}}
                  nextPageToken: *next
        "404": *failure
        default: *failure
    delete:
      operationId: deletePartition
      summary: Delete a partition with its keys and its policy.
      responses: *deleted
  /api/v1/organizations/{organization}/environments/{environment}/stores/{store}/partitions/{partition}/keys:
    parameters: [*organization, *environment, *store, *partition]
    get:
      operationId: listKeys
      summary: List a partition's keys.
      parameters: *paging
      responses:
        "200":
          description: A page of keys.
          content:
            application/json:
              schema:
                <<: *page
                properties:
                  values: {type: array, items: {$ref: "#/components/schemas/Key"}}
                  nextPageToken: *next
        "404": *failure
        default: *failure
  /api/v1/organizations/{organization}/environments/{environment}/stores/{store}/partitions/{partition}/keys/{key}:
    parameters:
      - *organization
      - *environment
      - *store
      - *partition
      - {name: key, in: path, required: true, example: greeting, schema: *name}
    head:
      operationId: hasKey
      summary: Say whether a key exists.
      responses: *exists
    get:
      operationId: getItem
      summary: Read an item.
      parameters: &preconditions
        - {name: If-Match, in: header, description: "ETags, or * for any item.", schema: {type: string}}
        - {name: If-None-Match, in: header, description: "ETags, or * for any item.", schema: {type: string}}
      responses:
        "200":
          description: The item.
          headers: &tag {ETag: {required: true, schema: {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Item"}}}
        "304": {description: If-None-Match names the item., headers: *tag}
        "404": *failure
        "412": *failure
        default: *failure
    put:
      operationId: putItem
      summary: Create or replace an item. Its partition is created if need be.
      parameters: *preconditions
      requestBody: &item
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewItem"}
            example: {valueType: STRING, stringValue: hello}
      responses: &written
        "201": {description: It is stored., headers: *tag}
        "404": *failure
        "409": *failure
        "412": *failure
        default: *failure
    post:
      operationId: createItem
      summary: Create an item. It replaces one only under a precondition.
      parameters: *preconditions
      requestBody: *item
      responses: *written
    delete:
      operationId: deleteItem
      summary: Delete an item.
      parameters: *preconditions
      responses: {<<: *deleted, "412": *failure}

  /health:
    get:
      operationId: getHealth
      summary: Say whether the server has loaded its data and can write to its disk.
      security: []
      responses:
        "200":
          description: It has and can.
          content: {application/json: {schema: {type: object, required: [status]}}}
        "503": *failure
        default: *failure
  /metrics:
    get:
      operationId: getMetrics
      summary: Give the server's and each object store's figures, for Prometheus.
      responses:
        "200": {description: The figures., content: {text/plain: {schema: {type: string}}}}
        default: *failure

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic}
  responses:
    Failure:
      description: The request failed.
      content:
        application/json:
          schema:
            type: object
            required: [status, code, message, statusMessage]
            properties:
              status: {const: failure}
              code: {type: string, examples: ["OS:KEY_NOT_FOUND"]}
              message: {type: string}
              statusMessage: {type: string, description: The same as message.}
  schemas:
    ClientCredentials:
      type: object
      required: [grant_type, client_id, client_secret]
      properties:
        grant_type: {const: client_credentials}
        client_id: {type: string}
        client_secret: {type: string}
    Token:
      type: object
      required: [access_token, token_type, expires_in]
      properties:
        access_token: {type: string}
        token_type: {const: bearer}
        expires_in: {type: integer}
    StoreSettings:
      type: object
      properties:
        persistent: {type: [boolean, "null"]}
        defaultTtlSeconds: {type: [integer, "null"], description: Anything outside 1 second to 30 days means 30 days.}
        defaultTtlMillis: {type: [integer, "null"], description: "In place of defaultTtlSeconds, and rounded up to those."}
        isFixedTtl: {type: [boolean, "null"], description: "If false, the TTL is 30 days, and a read in the last 7 renews it."}
    Store:
      type: object
      required: [storeId, encrypted, permanentOsFlag, persistent, defaultTtlSeconds, defaultConfirmationTtlSeconds, isFixedTtl]
      properties:
        storeId: {type: string}
        encrypted: {type: boolean}
        permanentOsFlag: {type: boolean}
        persistent: {type: boolean}
        defaultTtlSeconds: {type: integer, description: 0 if there is none.}
        defaultConfirmationTtlSeconds: {type: integer}
        isFixedTtl: {type: [boolean, "null"]}
    Key:
      type: object
      required: [keyId]
      properties: &keyFields
        keyId: {type: string}
        binaryKeyId: {type: string, description: "The key in base64, if it is not UTF-8."}
    Item:
      type: object
      required: [keyId, valueType]
      properties:
        <<: *keyFields
        valueType: {type: string, enum: [STRING, BINARY, NUMBER]}
        stringValue: {type: string}
        binaryValue: &base64 {type: string, format: byte}
        numberValue: {type: number}
        metadata: &metadata {type: [object, "null", string], maxLength: 0, additionalProperties: {type: string}, description: Up to 4 KB.}
        index: {const: 0}
    NewItem:
      description: A keyId may be given too, and must then be the key in the path.
      oneOf:
        - type: object
          required: [stringValue]
          properties: {valueType: {enum: [STRING, null]}, stringValue: {type: string}, metadata: *metadata}
        - type: object
          required: [binaryValue]
          properties: {valueType: {enum: [BINARY, null]}, binaryValue: *base64, metadata: *metadata}
        - type: object
          required: [numberValue]
          properties: {valueType: {enum: [NUMBER, null]}, numberValue: {type: number}, metadata: *metadata}
