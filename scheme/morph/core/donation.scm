;;; Donation: handing an array's storage to its consumer.
;;;
;;; The donor gives way to an offer, a morphism with the same value.  An offer
;;; takes over storage that only the donor knew, and a plan may then overwrite
;;; it.  Whatever has lost its storage becomes a node that cannot be computed,
;;; so that no path to it can give a wrong value.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core donation)
  #:use-module (morph core build)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core trace)
  #:use-module ((ice-9 threads) #:select (current-thread))
  #:export (offer?
            overwritable?
            donate!
            retire!
            reinstate!
            call-with-brief-offers
            settle-offer!
            withdraw-offers!
            donate-in-trace!))

(define-primitive (retired-primitive donated)
  #:lower (lambda (operands params)
            (with-origin 'morph-donate (refuse-donated))))

(define offer-primitive (identity-primitive 'offer))

(define (offer? x)
  (eq? (primitive-of x) offer-primitive))

(define (overwritable? x readers)
  "Return true if X has storage that nothing else has seen, and if no pending
nodes but a number of READERS have X for an operand."
  (let ((buffer (buffer-of x)))
    (and buffer (buffer-private? buffer) (<= (readers-of x) readers))))

(define (state-of x)
  (cons (buffer-of x) (primitive-of x)))

(define (retire! x)
  "Take away X's storage, and return what reinstate! needs to undo that."
  (let ((state (state-of x)))
    (set-donated?! x #t)
    (set-primitive! x retired-primitive)
    (set-buffer! x #f)
    state))

(define (reinstate! x state)
  (set-buffer! x (car state))
  (set-primitive! x (cdr state))
  (set-donated?! x #f))

;;; An error gives the donors back

;; From each offer that no run has used yet to (thread donor . state).
(define open-offers (make-weak-key-hash-table))

;; Or in an alist here, which is quicker, if the offer ends with a call.
(define %brief-offers (make-thread-local-fluid #f))

(define (call-with-brief-offers thunk)
  "Call THUNK, which uses the offers that it makes, and lets none escape."
  (with-fluids ((%brief-offers '()))
    (thunk)))

(define (settle-offer! offer)
  "Note that a run has used OFFER, so that its donor is gone for good."
  (let ((entry (assq offer (or (fluid-ref %brief-offers) '()))))
    (if entry
        (set-car! (cdr entry) #f)
        (hashq-remove! open-offers offer))))

(define (withdraw-offers!)
  "Make usable again the donors of this thread's unused offers."
  (for-each (lambda (entry)
              (let ((offer (car entry))
                    (donor (caddr entry))
                    (state (cdddr entry)))
                (when (and (eq? (cadr entry) (current-thread))
                           (not (donated? offer)))
                  (settle-offer! offer)
                  (share-buffer! (buffer-of offer))
                  (reinstate! donor state))))
            (append (or (fluid-ref %brief-offers) '())
                    (hash-map->list cons open-offers))))

(set-error-observer!
 (lambda (kind)
   (unless (eq? kind 'donated)
     (withdraw-offers!))))

(define (donate! x)
  "Return the offer of X, which is concrete."
  (let ((offer (sharing-buffer x offer-primitive (shape-of x)))
        (state (state-of x)))
    (if (overwritable? x 0)
        (retire! x)
        (begin (share-buffer! (buffer-of x))
               (set-donated?! x #t)))
    (let ((entry (cons* (current-thread) x state))
          (brief (fluid-ref %brief-offers)))
      (if brief
          (fluid-set! %brief-offers (acons offer entry brief))
          (hashq-set! open-offers offer entry)))
    offer))

(define (donate-in-trace! x)
  "Return the offer of X while a trace is open.  Other transforms than morph-jit
need their operands again, so under those nothing is donated."
  (if (and (traced? x) (null? (cdr (traces-of x)))
           (eq? (car (traces-of x)) (current-trace))
           (eq? (trace-kind (current-trace)) 'jit))
      (let ((offer (apply-primitive offer-primitive (list x) #f)))
        (set-donated?! x #t)
        offer)
      x))
